#include "daemon/build/pack/sample.h"

bool sample_add(struct sample *sample, uint32_t codec_number, bool string, struct text text,
                struct error *err)
{
    if (text.size > LONGEST_SAMPLED)
        text.size = codec_valid_prefix((struct text){text.data, LONGEST_SAMPLED}, string);
    if (!text.size)
        return true;
    if (!region_reserve(&sample->bytes, sample->size + text.size, err) ||
        !region_reserve(&sample->texts, (sample->count + 1) * sizeof(struct sort_pair), err))
        return false;
    bytes_put(sample->bytes.data + sample->size, text);
    ((struct sort_pair *)sample->texts.data)[sample->count++] =
        (struct sort_pair){(uint64_t)codec_number << 1 | string, sample->size << 16 | text.size};
    sample->size += text.size;
    return true;
}

void sample_sort(struct sample *sample)
{
    pairs_sort((struct sort_pair *)sample->texts.data, sample->count);
}

static struct column_sample take_texts(const struct sample *sample, size_t *position,
                                       uint32_t codec_number, bool string)
{
    const struct sort_pair *texts = (const struct sort_pair *)sample->texts.data;
    struct column_sample column = {sample->bytes.data, texts + *position, 0, codec_number, string};
    for (; *position < sample->count &&
           texts[*position].major == ((uint64_t)codec_number << 1 | string);
         ++*position)
        column.count++;
    return column;
}

bool sample_next_column(const struct sample *sample, size_t *position, struct column_sample *column)
{
    if (*position == sample->count)
        return false;
    uint32_t number = (uint32_t)(((struct sort_pair *)sample->texts.data)[*position].major >> 1);
    struct column_sample others = take_texts(sample, position, number, false);
    struct column_sample strings = take_texts(sample, position, number, true);
    *column = sampled_size(&strings) > sampled_size(&others) ? strings : others;
    return true;
}

size_t sampled_size(const struct column_sample *column)
{
    size_t size = 0;
    for (size_t i = 0; i < column->count; i++)
        size += sampled_text(column, i).size;
    return size;
}

void sample_free(struct sample *sample)
{
    region_free(&sample->bytes);
    region_free(&sample->texts);
}
