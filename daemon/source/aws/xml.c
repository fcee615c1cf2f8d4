#include "daemon/source/aws/xml.h"

#include <expat.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_DEPTH = 16, NAME_SIZE = 48 };

struct xml_reader {
    XML_Parser parser;
    xml_visitor *visit;
    void *context;
    struct error *err;
    bool stopped;
    size_t depth;
    char names[MAX_DEPTH][NAME_SIZE]; /* of the open elements, after an empty one */
    struct buffer text;
};

static void open_element(void *context, const XML_Char *name, const XML_Char **attributes)
{
    (void)attributes;
    struct xml_reader *walk = context;
    const char *colon = strchr(name, ':');
    if (++walk->depth < MAX_DEPTH)
        (void)snprintf(walk->names[walk->depth], NAME_SIZE, "%s", colon ? colon + 1 : name);
    buffer_clear(&walk->text);
}

static void add_text(void *context, const XML_Char *text, int size)
{
    buffer_append(&((struct xml_reader *)context)->text, text, (size_t)size);
}

static void close_element(void *context, const XML_Char *name)
{
    (void)name;
    struct xml_reader *walk = context;
    size_t depth = walk->depth--;
    if (walk->stopped || depth >= MAX_DEPTH)
        return;
    const char *text = buffer_string(&walk->text);
    walk->stopped = text ? !walk->visit(walk->context, walk->names[depth - 1], walk->names[depth],
                                        text, walk->err)
                         : !error_no_memory(walk->err);
    if (walk->stopped)
        XML_StopParser(walk->parser, XML_FALSE);
    buffer_clear(&walk->text);
}

bool xml_walk(struct text document, xml_visitor *visit, void *context, struct error *err)
{
    struct xml_reader walk = {
        .parser = XML_ParserCreate(NULL), .visit = visit, .context = context, .err = err};
    if (!walk.parser)
        return error_no_memory(err);
    XML_SetUserData(walk.parser, &walk);
    XML_SetElementHandler(walk.parser, open_element, close_element);
    XML_SetCharacterDataHandler(walk.parser, add_text);
    bool ok = XML_Parse(walk.parser, document.data, (int)document.size, XML_TRUE) == XML_STATUS_OK;
    if (!ok && !walk.stopped)
        error_format(err, ERROR_SOURCE_UNAVAILABLE, "the reply is broken XML (%s)",
                     XML_ErrorString(XML_GetErrorCode(walk.parser)));
    XML_ParserFree(walk.parser);
    buffer_free(&walk.text);
    return ok && !walk.stopped;
}

struct xml_search {
    const char *name;
    char *found;
};

static bool keep_if_wanted(void *context, const char *parent, const char *name, const char *text,
                           struct error *err)
{
    (void)parent;
    struct xml_search *search = context;
    if (search->found || strcmp(name, search->name) != 0)
        return true;
    search->found = strdup(text);
    return search->found || error_no_memory(err);
}

char *xml_find(struct text document, const char *name)
{
    struct xml_search search = {name, NULL};
    struct error ignored;
    if (xml_walk(document, keep_if_wanted, &search, &ignored))
        return search.found;
    free(search.found);
    return NULL;
}
