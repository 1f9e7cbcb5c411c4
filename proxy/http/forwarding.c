#include "proxy/http/forwarding.h"

#include "base/text.h"
#include "proxy/dial/upstream_tunnel.h"
#include "proxy/http/http1.h"

#include <ctype.h>

/* The upstream proxy could echo these, or take a part of them for a request of its own. */
bool forwarding_can_carry(const struct head *request)
{
    static const char *const refused[] = {"TRACE", "TRACK", "CONNECT", NULL};
    static const char *const bodiless[] = {"GET", "HEAD", NULL};
    AUTO_FREE char *method = text_map(xstrdup(request->method), toupper);
    return !text_listed(method, refused) && !request->websocket &&
           !(head_has_body(request) && text_listed(method, bodiless));
}

/* The target was decided on. The workload's Host may lack its port. */
void forwarding_write_request(const struct upstream *upstream, const struct target *target,
                              const struct head *request, struct buffer *out)
{
    struct target named = {target->name, .port = target->port == HTTP_PORT ? 0 : target->port};
    struct target_text host = target_format(&named);
    AUTO_FREE char *url =
        xformat("http://%s%s", host.text, request->path[0] == '/' ? request->path : "");
    struct head absolute = *request;
    absolute.path = url;
    absolute.host = host.text;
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
