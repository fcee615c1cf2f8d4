#include "daemon/base/tls_context.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <time.h>

static bool refuse_file(const char *setting, const char *path, const char *expected,
                        struct error *err)
{
    unsigned long cause = ERR_peek_error();
    if (ERR_SYSTEM_ERROR(cause))
        return error_set(err, ERROR_BAD_CONFIG, "%s: cannot read %s: %s", setting, path,
                         strerror(ERR_GET_REASON(cause)));
    return error_set(err, ERROR_BAD_CONFIG, "%s: %s must hold %s (%s)", setting, path, expected,
                     ERR_reason_error_string(cause) ?: "it holds none");
}

static bool use_identity(SSL_CTX *context, const struct tls_options *options, struct error *err)
{
    if (!options->certificate_file || !options->key_file)
        return error_set(err, ERROR_BAD_CONFIG, "it needs `certificate_file` and `key_file`");
    /* Without a passphrase to try, OpenSSL would ask for one at the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, (void *)"");
    if (SSL_CTX_use_certificate_chain_file(context, options->certificate_file) != 1)
        return refuse_file("certificate_file", options->certificate_file,
                           "the certificate in PEM, followed by any intermediate ones", err);
    if (SSL_CTX_use_PrivateKey_file(context, options->key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return refuse_file("key_file", options->key_file,
                           "that certificate's key in PEM, without a passphrase", err);
    return true;
}

static bool demand_client_certificates(SSL_CTX *context, const char *path, struct error *err)
{
    STACK_OF(X509_NAME) *issuers = NULL;
    if (SSL_CTX_load_verify_file(context, path) != 1 || !(issuers = SSL_load_client_CA_file(path)))
        return refuse_file("client_ca_file", path, "one or more certificates in PEM", err);
    SSL_CTX_set_client_CA_list(context, issuers);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    /* So that a team's own intermediate can be trusted without the whole company's root. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    /* Without this, OpenSSL breaks off a verified client's attempt to resume its session. */
    SSL_CTX_set_session_id_context(context, (const unsigned char *)"lookupd", strlen("lookupd"));
    return true;
}

static void set_protocol(SSL_CTX *context)
{
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* HTTP frames its requests, so a client that closes without notice can cut none short. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    /* Sessions resume by ticket alone. The tickets' key ends with this context, so a client that a
     * new config shuts out cannot come back on an old one. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1);
}

SSL_CTX *tls_context_create(const struct tls_options *options, struct error *err)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    bool usable = (context || error_no_memory(err)) && use_identity(context, options, err) &&
                  (!options->client_ca_file ||
                   demand_client_certificates(context, options->client_ca_file, err));
    ERR_clear_error();
    if (!usable) {
        SSL_CTX_free(context);
        return NULL;
    }
    set_protocol(context);
    return context;
}

int64_t tls_context_expiry(const SSL_CTX *context)
{
    struct tm expiry = {0};
    ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(context)), &expiry);
    return timegm(&expiry);
}
