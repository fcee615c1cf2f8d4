/*
 * Reads a URL whose data comes in linked pages. A first pass downloads all pages without
 * conditions, since a 304 speaks for one page's body and not for the links or the pages behind it.
 * The cursor reads "pages DIGEST", of all their bytes.
 *
 * If that is new, a second pass reads them for the sink, and must find the same bytes: when rows
 * shift between two requests, one of them is otherwise lost or read twice.
 */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/source/heap_region.h"
#include "daemon/source/http/http.h"
#include "daemon/source/url.h"

#define CURSOR_START "pages "
enum { MAX_PAGES = 10000, PAGE_NAME_SIZE = 128 };

struct http_page {
    struct digest link; /* that led here */
    char digest[DIGEST_HEX_SIZE];
    char name[PAGE_NAME_SIZE];
    uint64_t size;
    int64_t modified_at;
};

struct paged_fetch {
    struct download download;
    struct http_source *http;
    struct remote_object *object;
    struct delivery delivery;
    bool delivering; /* false in the first pass */
    struct digester *digester;
    uint64_t taken; /* of the current page */
    struct heap_region pages;
    struct heap_region files; /* the same pages, as the sink sees them */
    size_t count;
};

static struct http_page *page_at(const struct paged_fetch *paged, size_t index)
{
    return (struct http_page *)paged->pages.data + index;
}

static bool pages_changed(struct error *err)
{
    return error_set(err, ERROR_SOURCE_CHANGED,
                     "it changed while the pages were being read; they load once two readings in a "
                     "row give the same bytes");
}

static bool start(struct download *download, struct error *err)
{
    struct paged_fetch *paged = (struct paged_fetch *)download;
    /* What the sink has been given cannot be taken back for this one page. */
    if (paged->delivering && paged->taken > 0)
        return pages_changed(err);
    digester_finish(paged->digester);
    paged->taken = 0;
    return true;
}

static bool take_bytes(struct download *download, struct text bytes, struct error *err)
{
    struct paged_fetch *paged = (struct paged_fetch *)download;
    digester_add(paged->digester, bytes);
    paged->taken += bytes.size;
    return !paged->delivering || delivery_bytes(&paged->delivery, bytes, err);
}

/* Reads the page that the last one links to, or with none the first. */
static bool read_page(struct paged_fetch *paged, size_t index, struct http_page *page,
                      struct error *err)
{
    bool found = index == 0 ? http_rewind(paged->http, err)
                            : http_follow_link(paged->http, paged->download.next.data, err);
    download_free(&paged->download);
    paged->download = (struct download){
        .remote = &paged->http->remote, .on_start = start, .on_bytes = take_bytes};
    paged->taken = 0;
    if (!found || !download_run(&paged->download, paged->delivery.fetch->cancelled, err))
        return false;
    digest_hex(page->digest, digester_finish(paged->digester));
    page->size = paged->taken;
    page->modified_at = paged->download.found.modified_at;
    return true;
}

static bool name_failed_page(const struct paged_fetch *paged, size_t index, struct error *err)
{
    if (paged->delivery.refused || paged->delivery.enough)
        return false;
    char *shown = url_without_secrets(paged->http->source.options->url);
    error_prepend(err, "page %zu of %s", index + 1, shown ?: paged->object->name);
    free(shown);
    return false;
}

/* The name ends as the source's does, since its extension tells the format. */
static void name_page(struct http_page *page, size_t index, const char *source_name)
{
    size_t room = PAGE_NAME_SIZE - sizeof("page 10000 of ");
    size_t size = strlen(source_name);
    const char *end = source_name + (size > room ? size - room : 0);
    while ((*end & 0xC0) == 0x80)
        end++;
    (void)snprintf(page->name, PAGE_NAME_SIZE, "page %zu of %s", index + 1, end);
}

static bool digest_page(struct paged_fetch *paged, struct error *err)
{
    size_t index = paged->count;
    if (index == MAX_PAGES)
        return error_set(err, ERROR_SOURCE_UNAVAILABLE,
                         "at most %d pages are read; ask for larger ones in `source`", MAX_PAGES);
    if (!heap_region_reserve(&paged->pages, (index + 1) * sizeof(struct http_page), err))
        return false;
    struct http_page *page = page_at(paged, index);
    page->link = digest_of(buffer_text(&paged->download.next));
    name_page(page, index, paged->object->name);
    if (!read_page(paged, index, page, err))
        return false;
    /* A server may keep the position itself, so a link seen twice is a loop only if the page is the
     * same too. */
    for (size_t i = 0; i < index; i++) {
        const struct http_page *earlier = page_at(paged, i);
        if (digest_equal(earlier->link, page->link) && strcmp(earlier->digest, page->digest) == 0)
            return error_set(err, ERROR_SOURCE_UNAVAILABLE,
                             "the links to the next page go round in a loop; the server must leave "
                             "rel=\"next\" off the last page");
    }
    paged->count++;
    return true;
}

static bool digest_pages(struct paged_fetch *paged, struct digest *state, struct error *err)
{
    struct fetch *fetch = paged->delivery.fetch;
    fetch->modified_at = 0;
    do {
        if (!digest_page(paged, err))
            return name_failed_page(paged, paged->count, err);
        const struct http_page *page = page_at(paged, paged->count - 1);
        digest_extend(state, text_of(page->digest));
        if (page->modified_at > fetch->modified_at)
            fetch->modified_at = page->modified_at;
    } while (paged->download.next.size);
    paged->object->is_paged = paged->count > 1;
    return paged->object->is_paged || pages_changed(err);
}

static bool deliver_page(struct paged_fetch *paged, const struct source_file *file, size_t index,
                         struct error *err)
{
    struct http_page again;
    if (!delivery_open(&paged->delivery, file, err) || !read_page(paged, index, &again, err))
        return false;
    bool is_last = paged->download.next.size == 0;
    if (strcmp(again.digest, file->stamp) != 0 || is_last != (index + 1 == paged->count))
        return pages_changed(err);
    return delivery_close(&paged->delivery, err);
}

static bool deliver(struct paged_fetch *paged, struct error *err)
{
    if (!heap_region_reserve(&paged->files, paged->count * sizeof(struct source_file), err))
        return false;
    struct source_file *files = (struct source_file *)paged->files.data;
    for (size_t i = 0; i < paged->count; i++) {
        const struct http_page *page = page_at(paged, i);
        files[i] = (struct source_file){.name = page->name,
                                        .stamp = page->digest,
                                        .size = page->size,
                                        .modified_at = page->modified_at};
    }
    struct source_plan plan = {.files = files, .count = paged->count};
    paged->delivering = true;
    if (!delivery_begin(&paged->delivery, &plan, err))
        return false;
    for (size_t i = 0; i < paged->count; i++) {
        if (!deliver_page(paged, &files[i], i, err))
            return name_failed_page(paged, i, err);
    }
    return true;
}

static enum fetch_result act_on(struct paged_fetch *paged, struct digest state, struct error *err)
{
    struct fetch *fetch = paged->delivery.fetch;
    struct source *source = paged->object->source;
    char hex[DIGEST_HEX_SIZE];
    char cursor[sizeof(CURSOR_START) + DIGEST_HEX_SIZE];
    (void)snprintf(cursor, sizeof(cursor), CURSOR_START "%s", digest_hex(hex, state));
    if (fetch_knows_cursor(fetch, cursor))
        return FETCH_UNCHANGED;
    if (fetch->replacing &&
        !source_has_settled(source, state, source->options->settle_ms, 0, fetch))
        return FETCH_WAITING;
    return delivery_conclude(&paged->delivery, deliver(paged, err), cursor, err);
}

bool pages_wrote_cursor(const char *cursor)
{
    return cursor && text_starts_with(text_of(cursor), CURSOR_START);
}

enum fetch_result pages_fetch(struct remote_object *object, struct fetch *fetch, struct error *err)
{
    struct paged_fetch paged = {.http = (struct http_source *)object->source,
                                .object = object,
                                .delivery = {.fetch = fetch},
                                .digester = digester_create()};
    if (!paged.digester) {
        (void)error_no_memory(err);
        return FETCH_FAILED;
    }
    struct digest state = {0};
    enum fetch_result result =
        digest_pages(&paged, &state, err) ? act_on(&paged, state, err) : FETCH_FAILED;
    download_free(&paged.download);
    digester_free(paged.digester);
    heap_region_free(&paged.pages);
    heap_region_free(&paged.files);
    return result;
}
