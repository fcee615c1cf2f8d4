/*
 * A record holds one key and its row side by side, so that a lookup reads one place:
 *
 *     varint  key size << 2 | bare << 1 | has notes
 *     bytes   the key as it is looked up: case-folded under ignore_case, plain digits if an integer
 *     payload varint size << 1 | lone string, then that many bytes
 *     notes   only if it has any: varint size, then each as varint size << 3 | kind, and bytes
 *
 * A payload's bytes are cells (cell.h) or, for a lone string, just the text of the first column
 * after the key. So a key and one value cost two bytes more than their text. Under `collect`, the
 * payload's bytes are more payloads, one for each file row.
 *
 * `bare` says that every part of the key was written without quotes in JSON. Notes hold whatever
 * else is unusual about a key. A record's names are the texts under which the index finds it: its
 * key, and each NOTE_NAME and NOTE_ALIAS.
 *
 * A packed layer frames its records in the same way, but a key without notes may be stored in
 * another form (stored_key.h). One that is to stay as it is gets notes, if only of size 0.
 */
#pragma once

#include "proto/varint.h"

enum note_kind {
    NOTE_SPELLING, /* the file's spelling, where it is not the key */
    NOTE_PARTS,    /* varint size << 1 | bare for each part, where splitting would not give them */
    NOTE_NAME,     /* the key of a duplicate that was merged into this one */
    NOTE_ALIAS,    /* the key with bare numbers by value: 1 for 001 */
    NOTE_REMOVED,  /* this record is a tombstone: it deletes its key */
};

struct key_note {
    enum note_kind kind;
    struct text text;
};

struct payload {
    struct text bytes;
    bool lone_string;
};

struct row_key {
    struct text text;
    struct text notes;
    bool bare;
};

struct record {
    struct row_key key;
    struct payload payload;
    const char *end;
};

ALWAYS_INLINE struct payload payload_take(const char **at)
{
    uint64_t head = varint_take(at);
    return (struct payload){bytes_take(at, head >> 1), head & 1};
}

/* Takes the next file row off a collected payload. */
static inline bool payload_next(struct payload *collected, struct payload *payload)
{
    if (!collected->bytes.size)
        return false;
    const char *at = collected->bytes.data;
    *payload = payload_take(&at);
    collected->bytes = text_between(at, collected->bytes.data + collected->bytes.size);
    return true;
}

ALWAYS_INLINE bool record_has_notes(const char *at)
{
    return *at & 1;
}

ALWAYS_INLINE bool record_is_bare(const char *at)
{
    return *at & 2;
}

ALWAYS_INLINE struct text record_key(const char *at)
{
    uint64_t head = varint_take(&at);
    return (struct text){at, head >> 2};
}

ALWAYS_INLINE struct payload record_payload(const char *at)
{
    struct text key = record_key(at);
    at = key.data + key.size;
    return payload_take(&at);
}

ALWAYS_INLINE struct record record_at(const char *at)
{
    struct record record;
    uint64_t head = varint_take(&at);
    record.key.text = bytes_take(&at, head >> 2);
    record.key.bare = head & 2;
    record.payload = payload_take(&at);
    size_t notes_size = UNLIKELY(head & 1) ? varint_take(&at) : 0;
    record.key.notes = bytes_take(&at, notes_size);
    record.end = at;
    return record;
}

static inline bool note_next(struct text *notes, struct key_note *note)
{
    if (!notes->size)
        return false;
    const char *at = notes->data;
    uint64_t head = varint_take(&at);
    *note = (struct key_note){(enum note_kind)(head & 7), bytes_take(&at, head >> 3)};
    *notes = text_between(at, notes->data + notes->size);
    return true;
}

/* Leaves `text` alone if there is no such note. */
static inline bool note_find(struct text notes, enum note_kind kind, struct text *text)
{
    for (struct key_note note; note_next(&notes, &note);) {
        if (note.kind == kind) {
            *text = note.text;
            return true;
        }
    }
    return false;
}

/* Whether the index finds the record under this note's text. */
static inline bool note_is_name(const struct key_note *note)
{
    return note->kind == NOTE_NAME || note->kind == NOTE_ALIAS;
}

/* Takes the next of the names, other than its text, under which the index has a key. */
static inline bool key_next_name(const struct row_key *key, struct text *notes, struct text *name)
{
    for (struct key_note note; note_next(notes, &note);) {
        *name = note.text;
        if (note_is_name(&note) && !text_equal(note.text, key->text))
            return true;
    }
    return false;
}

static inline bool key_is_removal(const struct row_key *key)
{
    return note_find(key->notes, NOTE_REMOVED, &(struct text){0});
}

/* A payload's size is known only at its end. One byte was left for it; a longer size moves it. */
ALWAYS_INLINE char *payload_close(char *start, char *end)
{
    size_t size = (size_t)(end - start) - 1;
    if (LIKELY(size << 1 < 0x80)) {
        *start = (char)(size << 1);
        return end;
    }
    char head[VARINT_MAX];
    size_t head_size = (size_t)(varint_put(head, size << 1) - head);
    memmove(start + head_size, start + 1, size);
    memcpy(start, head, head_size);
    return start + head_size + size;
}

ALWAYS_INLINE char *payload_put_lone_string(char *at, struct text string)
{
    return bytes_put(varint_put(at, string.size << 1 | 1), string);
}
