/* The input as a page of an S3 listing, as temporary keys, and as a shared credentials file. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/source/aws/profile.h"
#include "daemon/source/s3/bucket.h"
#include "tests/fuzz/fuzz.h"

static struct text page;

REPLACEMENT(bool, download_run,
            (struct download * download, const atomic_bool *cancelled, struct error *err))
{
    (void)cancelled, (void)err;
    buffer_append_text(&download->reply, page);
    return true;
}

static void as_listing(struct text input)
{
    const struct source_options options = {.url = "s3://bucket/p/"};
    struct s3_bucket bucket = {0};
    struct listing listing = {0};
    struct error err;
    page = input;
    REQUIRE(bucket_init(&bucket, &options, &err));
    if (bucket_list(&bucket.files, NULL, &listing, &err))
        listing_finish(&listing);
    listing_free(&listing);
}

static void as_keys(struct text input)
{
    struct aws_keys keys = {0};
    struct error err;
    if (keys_from_json(&keys, input, &err))
        REQUIRE(!strpbrk(keys.id, "\r\n") && !(keys.token && strpbrk(keys.token, "\r\n")));
    keys_free(&keys);
}

static void as_profile(struct text input)
{
    char path[32];
    struct aws_profile profile = {0};
    struct error err;
    int fd = memfd_create("credentials", 0);
    REQUIRE(fd >= 0 && file_write_at(fd, input, 0, &err));
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    setenv("AWS_CONFIG_FILE", path, true);
    setenv("AWS_SHARED_CREDENTIALS_FILE", path, true);
    REQUIRE(profile_load(&profile, "default", &err) || err.code == ERROR_BAD_CONFIG);
    const char *region = profile_get(&profile, "region");
    REQUIRE(!region || !strchr(region, '\n'));
    profile_free(&profile);
    close(fd);
}

void fuzz(struct text input)
{
    as_listing(input);
    as_keys(input);
    as_profile(input);
}
