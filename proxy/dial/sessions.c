#include "proxy/dial/sessions.h"

#include "base/text.h"

enum {
    TRUSTED_SECONDS = 600
};

static struct saved_session *find(struct sessions *sessions, const char *name)
{
    for (size_t i = 0; i < SESSIONS_MAX; i++)
        if (text_equal(sessions->saved[i].name.text, name))
            return &sessions->saved[i];
    return NULL;
}

/* Copies go in and out, since OpenSSL spoils a session whose connection has no close_notify. */
static int on_session(SSL *tls, SSL_SESSION *session)
{
    struct sessions *sessions = SSL_CTX_get_app_data(SSL_get_SSL_CTX(tls));
    const char *name = SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name);
    struct saved_session *saved = name ? find(sessions, name) : NULL;
    if (!saved || saved->source != tls || SSL_get_verify_result(tls) != X509_V_OK)
        return 0;
    SSL_SESSION_free(saved->session);
    saved->session = SSL_SESSION_dup(session);
    return 0;
}

void sessions_attach(struct sessions *sessions, SSL_CTX *context)
{
    REQUIRE(SSL_CTX_set_app_data(context, sessions));
    SSL_CTX_set_session_cache_mode(context,
                                   SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL_STORE);
    SSL_CTX_sess_set_new_cb(context, on_session);
}

void sessions_offer(struct sessions *sessions, SSL *tls, const struct name *name)
{
    REQUIRE(sessions);
    struct saved_session *saved = find(sessions, name->text);
    const X509 *leaf = saved && saved->session ? SSL_SESSION_get0_peer(saved->session) : NULL;
    time_t now = time(NULL);
    if (leaf && now >= saved->verified && now <= saved->verified + TRUSTED_SECONDS &&
        X509_cmp_time(X509_get0_notAfter(leaf), &now) > 0) {
        SSL_SESSION *copy = allocated(SSL_SESSION_dup(saved->session));
        SSL_set_session(tls, copy);
        SSL_SESSION_free(copy);
        return;
    }
    saved = saved ? saved : &sessions->saved[sessions->next++ % SESSIONS_MAX];
    SSL_SESSION_free(saved->session);
    *saved = (struct saved_session){*name, .source = tls, .verified = now};
}

void sessions_forget(struct sessions *sessions)
{
    for (size_t i = 0; i < SESSIONS_MAX; i++)
        SSL_SESSION_free(sessions->saved[i].session);
    *sessions = (struct sessions){0};
}
