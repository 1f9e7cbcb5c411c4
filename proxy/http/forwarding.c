#include "proxy/http/forwarding.h"

#include "base/text.h"
#include "proxy/dial/upstream_tunnel.h"
#include "proxy/http/http1.h"

#include <strings.h>

bool forwarding_could_echo(const struct head *request)
{
    return strcasecmp(request->method, "TRACE") == 0 || strcasecmp(request->method, "TRACK") == 0;
}

void forwarding_write_request(const struct upstream *upstream, const struct head *request,
                              struct buffer *out)
{
    AUTO_FREE char *url =
        xformat("http://%s%s", request->host, request->path[0] == '/' ? request->path : "");
    struct head absolute = *request;
    absolute.path = url;
    http1_write_request(&absolute, out);
    out->length -= strlen("\r\n");
    upstream_write_login(upstream, out);
    buffer_add_text(out, "\r\n");
}

/* Proxy-Status is from RFC 9209. */
bool forwarding_is_own_reply(const struct head *response)
{
    const char *status = fields_get(&response->fields, "proxy-status");
    return response->status == 407 || fields_get(&response->fields, "x-squid-error") ||
           (status && strstr(status, "error="));
}

void forwarding_drop_body(const struct upstream *upstream, struct head *response)
{
    if (!upstream->auth || response->status < 400)
        return;
    fields_remove(&response->fields, "content-encoding");
    response->has_length = response->last = true;
    response->streamed = false;
    response->length = 0;
}
