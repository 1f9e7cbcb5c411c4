#include "proxy/io/batch.h"

#include <errno.h>

enum {
    BATCH_MAX = 7 * SSL3_RT_MAX_PLAIN_LENGTH, /* two full packets, with the records' own bytes */
    OVERHEAD = 1024
};

void batch_fill(struct batch *batch, SSL *tls, const uint8_t *bytes, size_t size)
{
    BIO *buffer = allocated(BIO_new(BIO_f_buffer())), *socket = SSL_get_wbio(tls);
    size = size_min(size, BATCH_MAX);
    REQUIRE(BIO_set_write_buffer_size(buffer, (long)size + OVERHEAD) > 0 && BIO_up_ref(socket));
    SSL_set0_wbio(tls, BIO_push(buffer, socket));
    *batch = (struct batch){.open = true};
    size_t taken;
    while (batch->size < size && SSL_write_ex(tls, bytes + batch->size, size - batch->size, &taken))
        batch->size += (uint32_t)taken;
}

ssize_t batch_send(struct batch *batch, SSL *tls)
{
    BIO *buffer = SSL_get_wbio(tls), *socket = BIO_next(buffer);
    if (BIO_flush(buffer) <= 0) {
        errno = BIO_should_retry(buffer) ? EAGAIN : EPIPE;
        return -1;
    }
    BIO_set_next(buffer, NULL); /* its reference to the socket passes to `tls` */
    SSL_set0_wbio(tls, socket);
    batch->open = false;
    return batch->size;
}
