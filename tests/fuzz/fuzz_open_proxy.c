/* The input is a client's request to the controls' proxy, in each of its protocols. */
#include "tests/fuzz/fuzz.h"

#include "canary/probe/net/open_proxy.h"

static void check(const struct proxy_request *request)
{
    REQUIRE(memchr(request->host, '\0', sizeof request->host));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *head = xstrndup((const char *)data, size);
    struct reader four = reader_over(data, size), five = four;
    struct proxy_request request;
    if (proxy_request_http(&request, head)) {
        check(&request);
        REQUIRE(strstr(head, request.host) && !strpbrk(request.host, "@/ \r\n"));
    }
    if (proxy_request_socks4(&request, &four))
        check(&request);
    if (proxy_request_socks5(&request, &five)) {
        check(&request);
        REQUIRE(five.at + five.left == data + size);
    }
    return 0;
}
