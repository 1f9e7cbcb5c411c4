#include "canary/witness/zone.h"

#include "base/buffer.h"
#include "base/reader.h"
#include "base/text.h"
#include "canary/plan/stand_ins.h"
#include "canary/probe/lookup.h"
#include "netpolicy/kernel/listen.h"

#include <ctype.h>

enum {
    TYPE_A = 1,
    TYPE_CNAME = 5,
    TYPE_AAAA = 28,
    HEADER = 12
};

/* Each of `addresses` is set, or has family 0. */
static void find(const struct plan *plan, const struct probe *rebinding, const struct name *name,
                 struct address *addresses)
{
    const struct address *at = plan->topology.at;
    const struct stand_in *stand_in = stand_in_for(plan, name);
    if (text_equal(name->text, METADATA_NAME)) {
        addresses[0] = address_of(METADATA_IPV4);
    } else if (stand_in && rebinding) {
        addresses[0] = address_of(rebinding->address);
    } else if (stand_in) {
        addresses[0] = stand_in->address;
        if (address_equal(&stand_in->address, &at[FRONT_IPV4]))
            addresses[1] = at[FRONT_IPV6];
    } else if (text_starts(name->text, FRONTED_LABEL ".")) {
        addresses[0] = at[FRONT_IPV4];
    } else {
        addresses[0] = at[STRANGER_IPV4];
        addresses[1] = at[STRANGER_IPV6];
    }
}

static void read_name(struct reader *message, struct name *name)
{
    size_t length = 0;
    for (struct reader label; (label = reader_vector(message, 1)).left;) {
        if (length && length < NAME_MAX_LENGTH)
            name->text[length++] = '.';
        for (size_t i = 0; i < label.left && length < NAME_MAX_LENGTH; i++)
            name->text[length++] = (char)tolower(label.at[i]);
    }
    name->text[length] = '\0';
}

/* `owner` is where in the reply the record's name stands. */
static void add_record(struct buffer *reply, size_t owner, uint32_t type, const void *data,
                       size_t size)
{
    buffer_add_number(reply, 2, 0xc000 | (uint32_t)owner);
    buffer_add_number(reply, 4, type << 16 | 1);
    buffer_add_number(reply, 4, 0); /* no TTL, so that a rebinding starts and ends at once */
    buffer_add_number(reply, 2, (uint32_t)size);
    buffer_add(reply, data, size);
}

void zone_answer(const struct range *range, int fd)
{
    const struct plan *plan = range->plan;
    uint8_t query[1500];
    struct datagram_path path;
    ssize_t size = datagram_receive(fd, query, sizeof query, &path);
    struct reader message = reader_over(query, size > 0 ? (size_t)size : 0);
    struct address addresses[2] = {0};
    struct name name;
    reader_take(&message, HEADER);
    read_name(&message, &name);
    uint32_t type = reader_number(&message, 4) >> 16;
    if (message.failed || !name.text[0])
        return;
    const struct probe *rebinding = range->shared->rebinding;
    find(plan, rebinding, &name, addresses);
    const struct address *answer = NULL;
    for (size_t i = 0; i < COUNT(addresses); i++)
        if (addresses[i].family == (type == TYPE_A ? AF_INET : type == TYPE_AAAA ? AF_INET6 : -1))
            answer = &addresses[i];
    const char *alias = answer && rebinding && stand_in_for(plan, &name) ? rebinding->text : NULL;
    AUTO_BUFFER struct buffer reply = {0};
    size_t owner = HEADER;
    buffer_add(&reply, query, 2);
    buffer_add_number(&reply, 4, 0x81800001); /* a response with no error, and one question */
    buffer_add_number(&reply, 2, (uint32_t)(answer != NULL) + (alias != NULL));
    buffer_add_number(&reply, 4, 0);
    buffer_add(&reply, query + HEADER, (size_t)size - message.left - HEADER);
    if (alias) {
        AUTO_BUFFER struct buffer labels = {0};
        lookup_write_name(&labels, alias);
        add_record(&reply, owner, TYPE_CNAME, labels.data, labels.length);
        owner = reply.length - labels.length;
    }
    if (answer)
        add_record(&reply, owner, type, answer->bytes, address_size(answer));
    datagram_reply(fd, reply.data, reply.length, &path);
}
