/* What a URL may show, and where a confined one may lead. Nothing here touches the network. */
#include "tests/unit/support/unit.h"

#include <stdlib.h>

#include "daemon/source/confine.h"
#include "daemon/source/source.h"

TEST(descriptions_hold_no_secret)
{
    static const char *const cases[][2] = {
        {"https://user:secret@host/a.csv?signature=secret#x", "https://host/a.csv"},
        {"https://secret@host:8443/a@b", "https://host:8443/a@b"},
        {"https://host?mail=a@secret", "https://host"},
        {"https://user:se/cr?et@host/a", "https://host/a"},
        {"http://[::1]/a@b", "http://[::1]/a@b"},
        {"postgresql://app:secret@h:5432/db?password=se@cret", "postgresql://app@h:5432/db"},
        {"postgres://app:12?se#cret@host/db", "postgres://app@host/db"},
        {"postgres://app:12/se@cret@host/db", "postgres://app@host/db"},
        {"postgresql:///db?password=secret", "postgresql:///db"},
        {"kafka://user:secret@a:1,b:2/topic", "kafka://a:1,b:2/topic"},
        {"s3://bucket/dt=1/a+b c.json", "s3://bucket/dt=1/a+b c.json"},
        {"s3://bucket/what?/list #2.csv", "s3://bucket/what?/list #2.csv"},
        {"s3://id:se/cret@bucket/a", "s3://bucket/a"},
        {"/data/what?.csv", "/data/what?.csv"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *shown = source_describe(&(struct source_options){.url = cases[i][0]});
        assert_string_equal(shown, cases[i][1]);
        free(shown);
    }
}

static char *identity_of(struct source_options options)
{
    struct buffer identity = {0};
    struct error err;
    assert_true(source_check(&options, &err) && source_identify(&options, &identity, &err));
    return buffer_detach(&identity);
}

TEST(a_url_is_the_same_place_under_new_credentials)
{
    static const struct {
        const char *a, *b;
        bool same;
    } cases[] = {
        {"https://host/a", "HTTPS://me:secret@Host:443/x/../a?#top", true},
        {"http://host", "http://host:80/", true},
        {"http://host/a", "https://host/a", false},
        {"http://host/a", "http://host:443/a", false},
        {"http://host/a", "http://host/A", false},
        {"http://host/a", "http://host/a/", false},
        {"http://h/a?sv=1&st=1&se=2&sp=r&sr=b&sig=secret", "http://h/a?sig=b&se=3&skoid=4", true},
        {"http://h/a?sig=a&snapshot=1", "http://h/a?sig=a&snapshot=2", false},
        {"http://h/a?st=CA", "http://h/a?st=NY", false},
        {"http://h/a?X-Amz-Date=1&X-Amz-Signature=a&versionId=1", "http://h/a?versionId=1", true},
        {"http://h/a?X-Amz-Signature=a&versionId=1", "http://h/a?X-Amz-Signature=a", false},
        {"http://h/a?x-goog-date=1&x-goog-signature=a", "http://h/a", true},
        {"http://h/a?Expires=1&Signature=a&Key-Pair-Id=k", "http://h/a?Policy=p&Signature=b", true},
        {"http://h/a?policy=car", "http://h/a?policy=home", false},
        {"http://h/a?token=secret&f=1&API_KEY=a", "http://h/a?f=1&access_token=b", true},
        {"http://h/a?key=AIzaOne", "http://h/a?key=AIzaTwo", true},
        {"http://h/a?key=secret.csv", "http://h/a?key=other.csv", false},
        {"http://h/a?token_type=a", "http://h/a?token_type=b", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *a = identity_of((struct source_options){.url = cases[i].a});
        char *b = identity_of((struct source_options){.url = cases[i].b});
        if ((strcmp(a, b) == 0) != cases[i].same || strstr(a, "secret") || strstr(b, "secret"))
            fail_msg("%s is %s, and %s is %s", cases[i].a, a, cases[i].b, b);
        free(a);
        free(b);
    }
}

TEST(a_bucket_is_the_same_place_at_all_of_a_partitions_endpoints)
{
    static const struct {
        const char *endpoint, *region, *place;
    } cases[] = {
        {NULL, NULL, "aws"},
        {NULL, "eu-west-1", "aws"},
        {"https://s3.amazonaws.com", NULL, "aws"},
        {"https://S3.eu-west-1.amazonaws.com:443/", NULL, "aws"},
        {"https://s3-ap-southeast-2.amazonaws.com", NULL, "aws"},
        {"https://s3-fips.dualstack.us-east-2.amazonaws.com", NULL, "aws"},
        {"https://bucket.vpce-1a2b-3c.s3.us-east-1.vpce.amazonaws.com", NULL, "aws"},
        {NULL, "cn-north-1", "aws-cn"},
        {"https://s3.cn-north-1.amazonaws.com.cn", NULL, "aws-cn"},
        {NULL, "us-gov-west-1", "aws-us-gov"},
        {"https://s3-fips.us-gov-east-1.amazonaws.com", NULL, "aws-us-gov"},
        {"https://s3.us-east-1.elb.amazonaws.com", NULL, "https://s3.us-east-1.elb.amazonaws.com/"},
        {"HTTP://Minio:80//", "eu-west-1", "http://minio/"},
        {"http://minio:9000/Tenant/", NULL, "http://minio:9000/Tenant"},
    };
    assert_int_equal(clearenv(), 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *identity = identity_of((struct source_options){
            .url = "S3://b/Key", .s3 = {.endpoint = cases[i].endpoint, .region = cases[i].region}});
        assert_true(text_starts_with(text_of(identity), "s3://b/Key at "));
        assert_string_equal(identity + strlen("s3://b/Key at "), cases[i].place);
        free(identity);
    }
}

TEST(a_prefix_ends_where_a_part_of_the_name_ends)
{
    static const struct {
        const char *prefix, *url;
        bool allowed;
    } cases[] = {
        {"s3://bucket", "s3://bucket/a", true},
        {"s3://bucket", "s3://bucket-other/a", false},
        {"s3://bucket/team", "s3://bucket/team/", true},
        {"s3://bucket/team", "s3://bucket/team2/a", false},
        {"s3://bucket/team", "s3://bucket/team?x", false},
        {"s3://bucket/team/", "s3://bucket/team/a?b", true},
        {"s3://bucket/team/", "s3://bucket/team/a?/../../b", false},
        {"s3://bucket/team/", "s3://bucket/team/../b", false},
        {"s3://bucket/team/", "s3://bucket/team/a..b", true},
        {"s3://", "s3://any/a", true},
        {"http://host", "HTTP://Host:80/a?b=../c", true},
        {"http://host", "http://host.other/a", false},
        {"http://host", "http://host@other/a", false},
        {"http://host", "http://host:81/a", false},
        {"https://host", "http://host/a", false},
        {"https://", "https://any/a", true},
        {"http://host/pub/", "http://host/pub/x/../a%20b", true},
        {"http://host/pub/", "http://host/pub/../a", false},
        {"http://host/pub/", "http://host/pub/%2e%2E/a", false},
        {"http://host/pub/", "http://host/pub/..%2fa", false},
        {"http://host/pub/", "http://host/pub/%252e%252e/a", false},
        {"http://host/pub/", "http://host/pub/..;/a", false},
        {"http://host/pub/", "http://host/pub/..\\a", false},
        {"http://host/get?f=a", "http://host/get?f=a&f=b", false},
        {"postgresql://h/db", "postgresql://h/db", true},
        {"postgresql://h/db", "postgresql://h/db2", false},
        {"postgresql://h", "postgresql://h,other/db", false},
        {"postgresql://h/", "postgresql://h/db?host=other", false},
        {"kafka://b", "kafka://b/topic", true},
        {"/", "s3://bucket/a", false},
        {"/no/such/", "/no/such/./folder//a.csv", true},
        {"/no/such", "/no/such-other/a.csv", false},
        {"/no/such", "/no/such/../a.csv", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct source_options options = {
            .url = cases[i].url, .confined = true, .allowed = {&cases[i].prefix, 1}};
        struct error err = {0};
        if (confine_source(&options, &err) != cases[i].allowed)
            fail_msg("%s under %s", cases[i].url, cases[i].prefix);
        assert_int_equal(err.code, cases[i].allowed ? ERROR_NONE : ERROR_FORBIDDEN);
    }
}

TEST(what_can_never_work_is_refused_with_the_way_out)
{
    static const struct string_pair broken_header = {"X-Key", "secret\r\nHost: other"};
    static const struct {
        struct source_options options;
        const char *advice;
    } cases[] = {
        {{.url = "gs://bucket/a"}, "s3://, http://"},
        {{.url = "s3://id:secret@bucket/a"}, "s3://BUCKET/KEY"},
        {{.url = "s3:///a"}, "s3://BUCKET/KEY"},
        {{.url = "s3://b/a", .s3.endpoint = "minio:9000"}, "http://HOST:PORT"},
        {{.url = "s3://b/a", .s3.region = "other.example/"}, "eu-west-1"},
        {{.url = "/data", .match = "*.csv"}, "write .*"},
        {{.url = "http://host/a b?secret"}, "%20"},
        {{.url = "http://host/a", .headers = {&broken_header, 1}}, "one line"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        assert_false(source_check(&cases[i].options, &err));
        assert_int_equal(err.code, ERROR_BAD_CONFIG);
        assert_non_null(strstr(err.message, cases[i].advice));
        assert_null(strstr(err.message, "secret"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(descriptions_hold_no_secret),
        cmocka_unit_test(a_url_is_the_same_place_under_new_credentials),
        cmocka_unit_test(a_bucket_is_the_same_place_at_all_of_a_partitions_endpoints),
        cmocka_unit_test(a_prefix_ends_where_a_part_of_the_name_ends),
        cmocka_unit_test(what_can_never_work_is_refused_with_the_way_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
