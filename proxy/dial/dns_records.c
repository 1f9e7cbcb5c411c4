#include "proxy/dial/dns_records.h"

#include "base/net/name.h"

#include <ares.h>

static void end_record(struct buffer *data, struct buffer *out)
{
    buffer_add_number(out, 2, (uint32_t)data->length);
    buffer_move(out, data, data->length);
}

static void add_string(struct buffer *out, const void *bytes, size_t size)
{
    buffer_add_number(out, 1, (uint32_t)size);
    buffer_add(out, bytes, size);
}

/* A target that no rule could name is left out. The root says that there is no service. */
static void add_service(const struct ares_srv_reply *service, struct buffer *out)
{
    AUTO_BUFFER struct buffer data = {0};
    struct name target = {""};
    if (*service->host && !name_parse(&target, service->host, strlen(service->host)))
        return;
    buffer_add_number(&data, 2, service->priority);
    buffer_add_number(&data, 2, service->weight);
    buffer_add_number(&data, 2, service->port);
    for (char *rest = target.text, *label; (label = strsep(&rest, ".")) && *label;)
        add_string(&data, label, strlen(label));
    buffer_add_number(&data, 1, 0);
    end_record(&data, out);
}

static int read_services(const uint8_t *answer, int size, struct buffer *out)
{
    struct ares_srv_reply *services = NULL;
    int status = ares_parse_srv_reply(answer, size, &services);
    for (const struct ares_srv_reply *service = services; service; service = service->next)
        add_service(service, out);
    ares_free_data(services);
    return status;
}

static int read_texts(const uint8_t *answer, int size, struct buffer *out)
{
    AUTO_BUFFER struct buffer data = {0};
    struct ares_txt_ext *texts = NULL;
    int status = ares_parse_txt_reply_ext(answer, size, &texts);
    for (const struct ares_txt_ext *text = texts; text; text = text->next) {
        add_string(&data, text->txt, text->length);
        if (!text->next || text->next->record_start)
            end_record(&data, out);
    }
    ares_free_data(texts);
    return status;
}

bool dns_records_read(uint16_t type, const uint8_t *answer, int size, struct buffer *out)
{
    int status = (type == DNS_SRV ? read_services : read_texts)(answer, size, out);
    return status == ARES_SUCCESS || status == ARES_ENODATA;
}
