/*
 * A poll surveys all pages without conditions, since a 304 speaks for one page's body and not for
 * the links or the pages behind it. The mark reads "pages DIGEST", of all their bytes.
 *
 * If that is new, the pages are read again for the sink, and must be the same as in the survey:
 * when rows shift between two requests, one of them is otherwise lost or read twice.
 */
#include "daemon/source/web/pages.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/source/scratch.h"
#include "daemon/source/url.h"

#define MARK_START "pages "
enum { MAX_PAGES = 10000, PAGE_NAME_SIZE = 128 };

struct page {
    struct digest link; /* that led here */
    char digest[DIGEST_HEX_SIZE];
    char name[PAGE_NAME_SIZE];
    uint64_t size;
    int64_t modified_at;
};

struct reading {
    struct download download;
    struct trip *trip;
    struct object *object;
    struct delivery delivery;
    bool delivering; /* else it is the survey */
    struct digester *digester;
    uint64_t taken; /* of the current page */
    struct scratch pages;
    size_t count;
};

static struct page *page_at(const struct reading *reading, size_t index)
{
    return (struct page *)reading->pages.data + index;
}

static bool pages_changed(struct error *err)
{
    return error_set(err, ERROR_SOURCE_CHANGED,
                     "it changed while the pages were being read; they load once two readings in a "
                     "row give the same bytes");
}

static bool start(struct download *download, struct error *err)
{
    struct reading *reading = (struct reading *)download;
    /* What the sink has been given cannot be taken back for this one page. */
    if (reading->delivering && reading->taken > 0)
        return pages_changed(err);
    digester_finish(reading->digester);
    reading->taken = 0;
    return true;
}

static bool take_bytes(struct download *download, struct text bytes, struct error *err)
{
    struct reading *reading = (struct reading *)download;
    digester_add(reading->digester, bytes);
    reading->taken += bytes.size;
    return !reading->delivering || delivery_bytes(&reading->delivery, bytes, err);
}

/* Reads the page that the last one links to, or with none the first. */
static bool read_page(struct reading *reading, size_t index, struct page *page, struct error *err)
{
    bool found = index == 0 ? trip_restart(reading->trip, err)
                            : trip_turn_page(reading->trip, reading->download.next.data, err);
    download_free(&reading->download);
    reading->download = (struct download){
        .remote = &reading->trip->remote, .on_start = start, .on_bytes = take_bytes};
    reading->taken = 0;
    if (!found || !download_run(&reading->download, reading->delivery.fetch->cancelled, err))
        return false;
    digest_hex(page->digest, digester_finish(reading->digester));
    page->size = reading->taken;
    page->modified_at = reading->download.found.modified_at;
    return true;
}

static bool blame_page(const struct reading *reading, size_t index, struct error *err)
{
    if (reading->delivery.refused || reading->delivery.enough)
        return false;
    char *shown = url_without_secrets(reading->object->options->url);
    error_prepend(err, "page %zu of %s", index + 1, shown ?: reading->object->name);
    free(shown);
    return false;
}

/* The name ends as the source's does, since its extension tells the format. */
static void name_page(struct page *page, size_t index, const char *source_name)
{
    size_t room = PAGE_NAME_SIZE - sizeof("page 10000 of ");
    size_t size = strlen(source_name);
    const char *end = source_name + (size > room ? size - room : 0);
    while ((*end & 0xC0) == 0x80)
        end++;
    (void)snprintf(page->name, PAGE_NAME_SIZE, "page %zu of %s", index + 1, end);
}

static bool survey_page(struct reading *reading, struct error *err)
{
    size_t index = reading->count;
    if (index == MAX_PAGES)
        return error_set(err, ERROR_SOURCE_UNAVAILABLE,
                         "at most %d pages are read; ask for larger ones in `source`", MAX_PAGES);
    if (!scratch_reserve(&reading->pages, (index + 1) * sizeof(struct page), err))
        return false;
    struct page *page = page_at(reading, index);
    page->link = digest_of(buffer_text(&reading->download.next));
    name_page(page, index, reading->object->name);
    if (!read_page(reading, index, page, err))
        return false;
    /* A server may keep its cursor to itself, so the same link is a loop only with the same page.
     */
    for (size_t i = 0; i < index; i++) {
        const struct page *earlier = page_at(reading, i);
        if (digest_equal(earlier->link, page->link) && strcmp(earlier->digest, page->digest) == 0)
            return error_set(err, ERROR_SOURCE_UNAVAILABLE,
                             "the links to the next page go round in a loop; the server must leave "
                             "rel=\"next\" off the last page");
    }
    reading->count++;
    return true;
}

static bool survey(struct reading *reading, struct digest *state, struct error *err)
{
    struct fetch *fetch = reading->delivery.fetch;
    fetch->modified_at = 0;
    do {
        if (!survey_page(reading, err))
            return blame_page(reading, reading->count, err);
        const struct page *page = page_at(reading, reading->count - 1);
        *state = digest_chain(*state, digest_of(text_of(page->digest)));
        if (page->modified_at > fetch->modified_at)
            fetch->modified_at = page->modified_at;
    } while (reading->download.next.size);
    reading->object->is_paged = reading->count > 1;
    return reading->object->is_paged || pages_changed(err);
}

static bool deliver_page(struct reading *reading, const struct source_file *file, size_t index,
                         struct error *err)
{
    struct page again;
    if (!delivery_open(&reading->delivery, file, err) || !read_page(reading, index, &again, err))
        return false;
    bool is_last = reading->download.next.size == 0;
    if (strcmp(again.digest, file->stamp) != 0 || is_last != (index + 1 == reading->count))
        return pages_changed(err);
    return delivery_close(&reading->delivery, err);
}

static bool deliver(struct reading *reading, struct scratch *memory, struct error *err)
{
    if (!scratch_reserve(memory, reading->count * sizeof(struct source_file), err))
        return false;
    struct source_file *files = (struct source_file *)memory->data;
    for (size_t i = 0; i < reading->count; i++) {
        const struct page *page = page_at(reading, i);
        files[i] = (struct source_file){page->name, page->digest, page->size, page->modified_at};
    }
    struct source_plan plan = {.files = files, .count = reading->count};
    reading->delivering = true;
    if (!delivery_begin(&reading->delivery, &plan, err))
        return false;
    for (size_t i = 0; i < reading->count; i++) {
        if (!deliver_page(reading, &files[i], i, err))
            return blame_page(reading, i, err);
    }
    return true;
}

static enum fetch_result act_on(struct reading *reading, struct digest state, struct error *err)
{
    struct fetch *fetch = reading->delivery.fetch;
    const struct object *object = reading->object;
    char hex[DIGEST_HEX_SIZE];
    char mark[sizeof(MARK_START) + DIGEST_HEX_SIZE];
    (void)snprintf(mark, sizeof(mark), MARK_START "%s", digest_hex(hex, state));
    if (fetch->known_cursor && strcmp(fetch->known_cursor, mark) == 0) {
        *object->settling = (struct settling){0};
        return FETCH_UNCHANGED;
    }
    if (!settling_is_over(object->settling, state, object->options->settle_ms, 0, fetch))
        return FETCH_WAITING;
    struct scratch files = {0};
    bool delivered = deliver(reading, &files, err);
    scratch_free(&files);
    return delivery_conclude(&reading->delivery, delivered, mark, err);
}

bool pages_own_mark(const char *mark)
{
    return mark && text_starts_with(text_of(mark), MARK_START);
}

enum fetch_result pages_fetch(struct trip *trip, struct object *object, struct fetch *fetch,
                              struct error *err)
{
    struct reading reading = {.trip = trip,
                              .object = object,
                              .delivery = {.fetch = fetch},
                              .digester = digester_create()};
    if (!reading.digester) {
        (void)error_no_memory(err);
        return FETCH_FAILED;
    }
    struct digest state = {0};
    enum fetch_result result =
        survey(&reading, &state, err) ? act_on(&reading, state, err) : FETCH_FAILED;
    download_free(&reading.download);
    digester_free(reading.digester);
    scratch_free(&reading.pages);
    return result;
}
