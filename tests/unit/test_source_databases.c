/* The identities of Kafka and PostgreSQL sources. Stored state depends on their exact spelling. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/source/source.h"
#include "tests/unit/support/unit.h"

static void assert_identity(const char *url, const char *expected)
{
    struct buffer identity = {0};
    struct error err;
    if (!source_identify(&(struct source_options){.url = url}, &identity, &err)) {
        if (strstr(err.message, "this build"))
            skip();
        buffer_append_string(&identity, err.message);
    }
    assert_string_equal(buffer_string(&identity), expected);
    buffer_free(&identity);
}

TEST(a_topic_is_its_name_and_its_set_of_brokers)
{
    assert_identity("kafka://a:9092,b:9093/Ads", "kafka://a:9092,b:9093/Ads");
    assert_identity("KAFKA://B:9093, a,A:9092,/Ads", "kafka://a:9092,b:9093/Ads");
    assert_identity("kafka://[::1],[::1]:1/t", "kafka://[::1]:1,[::1]:9092/t");
}

TEST(a_database_is_what_libpq_makes_of_the_url)
{
    const char *ads = "postgresql://a:5432,b:5433\ndbname=ads\nuser=u\noptions=";
    assert_identity("postgresql://u@a,b:5433/ads", ads);
    assert_identity("postgres://u:secret@B:5433,a:5432/%61ds?sslmode=require&connect_timeout=1",
                    ads);
    assert_identity("postgresql://?host=a,b&port=,5433&user=u&dbname=ads&password=secret", ads);
    assert_identity("postgresql://u@a,b:5433/ads?options=-c%20statement_timeout%3D5s", ads);
    assert_identity("postgresql://u@%2FRun?options=--search_path%3Dx",
                    "postgresql:///Run:5432\ndbname=u\nuser=u\noptions= search_path=x");
    assert_identity("postgresql://u@a/d?hostaddr=127.0.0.2",
                    "postgresql://127.0.0.2:5432\ndbname=d\nuser=u\noptions=");
}

TEST(variables_and_services_count)
{
    char path[] = "/tmp/lookupd-services-XXXXXX";
    int file = mkstemp(path);
    dprintf(file, "[ads]\nhost=a\ndbname=ads\npassword=secret\n");
    close(file);
    setenv("PGSERVICEFILE", path, true);
    setenv("PGHOST", "b", true);
    setenv("PGPORT", "1", true);
    setenv("PGOPTIONS", "-c search_path=x", true);
    assert_identity("postgresql://u@/d",
                    "postgresql://b:1\ndbname=d\nuser=u\noptions= search_path=x");
    assert_identity("postgresql://u@?service=ads",
                    "postgresql://a:1\ndbname=ads\nuser=u\noptions= search_path=x");
    assert_identity("postgresql://u@/d?service=absent",
                    "libpq says: definition of service \"absent\" not found");
    unlink(path);
}

int main(void)
{
    clearenv();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_topic_is_its_name_and_its_set_of_brokers),
        cmocka_unit_test(a_database_is_what_libpq_makes_of_the_url),
        cmocka_unit_test(variables_and_services_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
