/* Fails each allocation of a remote fetch in turn, against a tiny server that plays S3 and STS. */
#include "tests/unit/support/unit.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/memory.h"
#include "daemon/source/aws/credentials.h"
#include "daemon/source/source.h"
#include "tests/unit/support/fault.h"

#define OBJECT(key) "<Contents><Key>" key "</Key><ETag>\"e\"</ETag><Size>4</Size></Contents>"

static int listener;
static pthread_t server;
static char address[64];
static size_t bytes_seen;

static const char *body_for(const char *request)
{
    if (strstr(request, "Action=AssumeRole"))
        return "<R><AccessKeyId>i</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t"
               "</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></R>";
    if (strstr(request, "list-type"))
        return "<ListBucketResult>" OBJECT("p/a") OBJECT("p/b") "</ListBucketResult>";
    return "data";
}

static void *serve(void *unused)
{
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd)) {
        char text[4096] = "";
        size_t size = 0;
        for (ssize_t got = 1; got > 0 && !strstr(text, text[0] == 'P' ? "Version=" : "\r\n\r\n");) {
            got = read(fd, text + size, sizeof(text) - 1 - size);
            size += got > 0 ? (size_t)got : 0;
        }
        const char *body = body_for(text);
        bool is_paged = strstr(text, "/paged");
        int length = snprintf(text, sizeof(text),
                              "HTTP/1.1 200 OK\r\nETag: \"e\"\r\nConnection: close\r\n%s"
                              "Content-Length: %zu\r\n\r\n%s",
                              is_paged ? "Link: </last>; rel=next\r\n" : "", strlen(body), body);
        send(fd, text, (size_t)length, MSG_NOSIGNAL);
    }
    return unused;
}

static int set_up(void **state)
{
    (void)state;
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(place);
    listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(listener, (struct sockaddr *)&place, size) || listen(listener, 16) ||
        getsockname(listener, (struct sockaddr *)&place, &size))
        return 1;
    (void)snprintf(address, sizeof(address), "http://127.0.0.1:%d", ntohs(place.sin_port));
    struct error err;
    return clearenv() || setenv("AWS_ENDPOINT_URL", address, 1) ||
           setenv("AWS_EC2_METADATA_DISABLED", "true", 1) || setenv("AWS_ACCESS_KEY_ID", "i", 1) ||
           setenv("AWS_SECRET_ACCESS_KEY", "s", 1) || !sources_start(&err) ||
           pthread_create(&server, NULL, serve, NULL);
}

static int tear_down(void **state)
{
    (void)state;
    sources_stop();
    return shutdown(listener, SHUT_RDWR) || pthread_join(server, NULL) || close(listener);
}

static bool begin(struct source_sink *sink, const struct source_plan *plan, struct error *err)
{
    (void)sink, (void)plan, (void)err;
    bytes_seen = 0;
    return true;
}

static bool open_file(struct source_sink *sink, const struct source_file *file, struct error *err)
{
    (void)sink, (void)file, (void)err;
    return true;
}

static enum source_flow take_bytes(struct source_sink *sink, struct text bytes, struct error *err)
{
    (void)sink, (void)err;
    bytes_seen += bytes.size;
    return FLOW_MORE;
}

static enum source_flow close_file(struct source_sink *sink, struct error *err)
{
    (void)sink, (void)err;
    return FLOW_MORE;
}

static void fail_each_allocation(struct source_options options, size_t whole_size)
{
    struct source_sink sink = {
        .begin = begin, .open_file = open_file, .bytes = take_bytes, .close_file = close_file};
    options.connect_timeout_ms = options.stall_timeout_ms = 60000;
    for (unsigned n = 1;; n++) {
        struct error err = {0};
        struct fetch fetch = {.sink = &sink};
        fault_fail_allocation(n);
        struct source *source = source_open(&options, &err);
        enum fetch_result result = source ? source_fetch(source, &fetch, &err) : FETCH_FAILED;
        bool struck = fault_stop();
        source_close(source);
        credentials_forget_all();
        free(fetch.cursor);

        assert_int_equal(memory_used(), 0);
        if (result == FETCH_DONE)
            assert_int_equal(bytes_seen, whole_size);
        else
            assert_true(struck && result == FETCH_FAILED && err.code != ERROR_NONE);
        if (!struck)
            return;
    }
}

TEST(of_an_object_behind_a_role)
{
    fail_each_allocation((struct source_options){.url = "s3://b/p/a", .s3.role_arn = "arn"}, 4);
}

TEST(of_a_prefix)
{
    fail_each_allocation((struct source_options){.url = "s3://b/p/"}, 8);
}

TEST(of_a_confined_url)
{
    const char *allowed = address;
    fail_each_allocation(
        (struct source_options){.url = address, .confined = true, .allowed = {&allowed, 1}}, 4);
}

TEST(of_pages)
{
    char url[sizeof(address) + sizeof("/paged")];
    (void)snprintf(url, sizeof(url), "%s/paged", address);
    fail_each_allocation((struct source_options){.url = url}, 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_an_object_behind_a_role),
        cmocka_unit_test(of_a_prefix),
        cmocka_unit_test(of_a_confined_url),
        cmocka_unit_test(of_pages),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
