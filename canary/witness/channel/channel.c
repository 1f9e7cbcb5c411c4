#include "canary/witness/channel/channel.h"

#include "base/os/file.h"
#include "base/reader.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>

enum {
    SECRET_BYTES = 32,
    SECRET_LENGTH_MIN = 32,
    SECRET_FILE_MAX = 4096
};

static bool secret_make(const char *path, struct error *error)
{
    uint8_t random[SECRET_BYTES];
    char hex[2 * SECRET_BYTES + 1];
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EEXIST)
        return true;
    random_fill(random, sizeof random);
    text_hex(hex, random, sizeof random);
    AUTO_FREE char *line = xformat("%s\n", hex);
    return (fd >= 0 && fd_write_all(fd, line, strlen(line))) ||
           fail_errno(error, "cannot make the secret %s", path);
}

/* An editor may have added a byte order mark, or another line end. */
static void keep_visible(struct buffer *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < text->length; i++)
        if (isgraph(text->data[i]))
            text->data[kept++] = text->data[i];
    text->length = kept;
}

bool secret_load(struct secret *secret, const char *path, bool make, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (make && !secret_make(path, error))
        return false;
    if (!file_read(path, &text, SECRET_FILE_MAX, error))
        return fail_remedy(error, "Give --secret the file that canary witness made, or a copy");
    keep_visible(&text);
    if (text.length < SECRET_LENGTH_MIN)
        return fail(error,
                    "the secret in %s is shorter than %d characters. Remove the file, and canary "
                    "witness makes a new one",
                    path, SECRET_LENGTH_MIN);
    secret->key = digest_after("canary witness key\n", text.data, text.length);
    secret->identity = digest_after("canary witness identity\n", text.data, text.length);
    return true;
}

static const struct secret *secret_of(SSL *tls)
{
    return SSL_CTX_get_app_data(SSL_get_SSL_CTX(tls));
}

static unsigned give_key(SSL *tls, const char *identity, uint8_t *key, unsigned room)
{
    const struct secret *secret = secret_of(tls);
    unsigned size = (unsigned)strlen(secret->key.text);
    if (!identity || !text_equal(identity, secret->identity.text) || room < size)
        return 0;
    memcpy(key, secret->key.text, size);
    return size;
}

static unsigned offer_key(SSL *tls, const char *hint, char *identity, unsigned identity_room,
                          uint8_t *key, unsigned room)
{
    (void)hint;
    text_copy(identity, identity_room, secret_of(tls)->identity.text);
    return give_key(tls, identity, key, room);
}

SSL_CTX *channel_context(const struct secret *secret)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    REQUIRE(context && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
            SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") &&
            SSL_CTX_set1_groups_list(context, "X25519") && SSL_CTX_set_num_tickets(context, 0) &&
            SSL_CTX_set_app_data(context, secret));
    SSL_CTX_set_psk_server_callback(context, give_key);
    SSL_CTX_set_psk_client_callback(context, offer_key);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

/* A server may pass the key over and show a certificate. Only a resumed session used the key. */
SSL *channel_open(SSL_CTX *context, int fd, bool accepting)
{
    SSL *tls = SSL_new(context);
    REQUIRE(tls && SSL_set_fd(tls, fd));
    if ((accepting ? SSL_accept(tls) : SSL_connect(tls)) == 1 && SSL_session_reused(tls))
        return tls;
    SSL_free(tls);
    return NULL;
}

bool channel_send(SSL *channel, const struct buffer *message)
{
    AUTO_BUFFER struct buffer framed = {0};
    size_t written;
    buffer_add_number(&framed, 4, (uint32_t)message->length);
    buffer_add(&framed, message->data, message->length);
    return SSL_write_ex(channel, framed.data, framed.length, &written);
}

static bool read_exactly(SSL *channel, struct buffer *out, size_t size)
{
    buffer_drop(out, out->length);
    for (size_t count; out->length < size; out->length += count)
        if (!SSL_read_ex(channel, buffer_reserve(out, size - out->length), size - out->length,
                         &count))
            return false;
    return true;
}

bool channel_receive(SSL *channel, struct buffer *message)
{
    if (!read_exactly(channel, message, 4))
        return false;
    struct reader header = reader_over(message->data, message->length);
    uint32_t size = reader_number(&header, 4);
    return size <= CHANNEL_MESSAGE_MAX && read_exactly(channel, message, size);
}
