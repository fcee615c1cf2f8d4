#include <stdlib.h>

#include "daemon/base/address.h"
#include "daemon/base/files.h"
#include "daemon/base/machine.h"
#include "daemon/base/memory.h"
#include "proto/names.h"
#include "tests/unit/support/fault.h"
#include "tests/unit/support/unit.h"

static struct error err;

static void put(const char *root, const char *folder, const char *name, const char *contents)
{
    char *group = path_join(root, folder);
    char *path = path_join(group, name);
    assert_true(directory_create(group, &err));
    assert_true(file_replace(path, text_of(contents), &err));
    free(path);
    free(group);
}

TEST(the_tightest_cgroup_limit_counts)
{
    char root[] = "/tmp/lookupd-cgroup-XXXXXX";
    assert_non_null(mkdtemp(root));
    put(root, "pod", "memory.max", "1000\n");
    put(root, "pod/app", "memory.max", "max\n");
    put(root, "pod", "cpu.max", "max 100000\n");
    put(root, "pod/app", "cpu.max", "150000 100000\n");
    assert_int_equal(cgroup_memory_limit(root, "0::/pod/app\n"), 1000);
    assert_int_equal(cgroup_core_limit(root, "0::/pod/app\n"), 2);
    assert_int_equal(cgroup_memory_limit(root, "0::/other\n"), 0);

    /* Version 1 in a container: the host's path, but only the container's group is mounted. */
    const char *membership = "4:memory:/docker/abc\n3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n";
    put(root, "memory", "memory.limit_in_bytes", "2000\n");
    put(root, "cpu", "cpu.cfs_period_us", "100000\n");
    put(root, "cpu", "cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cgroup_memory_limit(root, membership), 2000);
    assert_int_equal(cgroup_core_limit(root, membership), 0);
    put(root, "cpu", "cpu.cfs_quota_us", "300000\n");
    assert_int_equal(cgroup_core_limit(root, membership), 3);
    assert_true(directory_remove(root, &err));
}

TEST(a_region_keeps_its_bytes_and_its_charge)
{
    struct region region = {0};
    memory_set_limit(16 << 20);
    assert_true(region_reserve(&region, 10, &err));
    region.data[9] = 'x';
    assert_true(region_reserve(&region, 9 << 20, &err));
    assert_false(region_reserve(&region, 17 << 20, &err));
    assert_non_null(strstr(err.message, "limits.memory"));
    fault_fail_allocation(1);
    assert_false(region_reserve(&region, 12 << 20, &err));
    assert_true(fault_stop());
    assert_int_equal(memory_used(), region.capacity);
    region_trim(&region, 10);
    assert_int_equal(region.data[9], 'x');
    region_free(&region);
    assert_int_equal(memory_used(), 0);
}

TEST(names_match_as_people_type_them)
{
    assert_true(name_matches_loosely(TEXT(" Straße\xc2\xa0"), TEXT("STRASSE")));
    assert_true(name_matches_loosely(TEXT("ΟΔΟΣ"), TEXT("οδος")));
    assert_false(name_matches_loosely(TEXT("a b"), TEXT("ab")));
    assert_false(name_matches_loosely(TEXT("\xff"), TEXT("\xfe")));

    static const char *const ascending[] = {
        "part", "part-02", "part-2", "part-2b", "part-10", "part-99999999999999999999999", "part-a",
    };
    for (size_t i = 0; i < COUNT_OF(ascending); i++)
        for (size_t j = 0; j < COUNT_OF(ascending); j++)
            assert_int_equal(name_compare_naturally(ascending[i], ascending[j]) < 0, i < j);
}

TEST(only_loopback_and_unix_sockets_are_local)
{
    static const char *const local[] = {"127.0.0.2:1", "localhost:0", "[::1]:80", "unix:/a"};
    static const char *const open[] = {"0.0.0.0:1", "[::]:1", "0:1", "[::ffff:192.0.2.1]:1"};
    static const char *const wrong[] = {"7070", ":7070", "127.0.0.1:", "127.0.0.1:65536", "unix:"};
    struct address address;
    for (size_t i = 0; i < COUNT_OF(local); i++)
        assert_true(address_parse(local[i], &address, &err) && address_is_local(&address));
    for (size_t i = 0; i < COUNT_OF(open); i++)
        assert_true(address_parse(open[i], &address, &err) && !address_is_local(&address));
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(address_parse(wrong[i], &address, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_cgroup_limit_counts),
        cmocka_unit_test(a_region_keeps_its_bytes_and_its_charge),
        cmocka_unit_test(names_match_as_people_type_them),
        cmocka_unit_test(only_loopback_and_unix_sockets_are_local),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
