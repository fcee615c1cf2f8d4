/* The native methods of lookupd.Native. Keys and cells cross as one byte array each, since every
 * call into the JVM costs about as much as a lookup. Keys.java and Cells.java give the layouts. */
#include <jni.h>
#include <stdlib.h>

#include "client/lookup.h"
#include "lookupd_Native.h"
#include "proto/buffer.h"

struct binding {
    struct lookup_client *client;
    JNIEnv *env; /* of the call in progress */
    jclass native;
    struct buffer names, keys, points, key_array, point_array, nulls;
};

static void fail(JNIEnv *env, enum lookup_status status, const char *message)
{
    if ((*env)->ExceptionCheck(env))
        return;
    jsize size = (jsize)strlen(message);
    jclass class = (*env)->FindClass(env, "lookupd/LookupException");
    jmethodID constructor = class ? (*env)->GetMethodID(env, class, "<init>", "(I[B)V") : NULL;
    jbyteArray bytes = constructor ? (*env)->NewByteArray(env, size) : NULL;
    if (!bytes)
        return;
    (*env)->SetByteArrayRegion(env, bytes, 0, size, (const jbyte *)message);
    jobject exception = (*env)->NewObject(env, class, constructor, (jint)status, bytes);
    if (exception)
        (*env)->Throw(env, exception);
}

static bool succeeded(const struct binding *binding, enum lookup_status status)
{
    if (status)
        fail(binding->env, status, lookup_error(binding->client));
    return !status;
}

static bool is_interrupted(void *context)
{
    const struct binding *binding = context;
    JNIEnv *env = binding->env;
    if ((*env)->ExceptionCheck(env))
        return true;
    jmethodID method = (*env)->GetStaticMethodID(env, binding->native, "isInterrupted", "()Z");
    return !method || (*env)->CallStaticBooleanMethod(env, binding->native, method) ||
           (*env)->ExceptionCheck(env);
}

static struct binding *enter(JNIEnv *env, jclass native, jlong handle)
{
    struct binding *binding = (struct binding *)handle; // NOLINT(performance-no-int-to-ptr)
    binding->env = env;
    binding->native = native;
    return binding;
}

static void *make_room(JNIEnv *env, struct buffer *buffer, size_t size)
{
    buffer_clear(buffer);
    void *room = buffer_reserve(buffer, size);
    if (!room)
        fail(env, LOOKUP_NO_MEMORY, "out of memory");
    return room;
}

/* Without data if it has thrown. */
static struct text copy_in(JNIEnv *env, jbyteArray array, jsize size, struct buffer *buffer)
{
    char *bytes = make_room(env, buffer, (size_t)size);
    if (bytes)
        (*env)->GetByteArrayRegion(env, array, 0, size, (jbyte *)bytes);
    return (struct text){bytes, (size_t)size};
}

static struct text copy_all_in(JNIEnv *env, jbyteArray array, struct buffer *buffer)
{
    return copy_in(env, array, (*env)->GetArrayLength(env, array), buffer);
}

/* Undoes Strings.pack. */
static const char *next_string(const char **packed)
{
    const char *string = *packed;
    *packed += strlen(string) + 1;
    return *string ? string + 1 : NULL;
}

static bool read_query(struct binding *binding, jbyteArray array, struct lookup_query *query)
{
    const char *packed = copy_all_in(binding->env, array, &binding->names).data;
    if (!packed)
        return false;
    *query = (struct lookup_query){.table = next_string(&packed)};
    query->column = next_string(&packed);
    query->as_of = next_string(&packed);
    const char *version = next_string(&packed);
    if (!version)
        return true;
    size_t size = strlen(version);
    if (!size || size >= sizeof query->version) {
        fail(binding->env, LOOKUP_BAD_REQUEST, "a version's id has 16 hex digits");
        return false;
    }
    memcpy(query->version, version, size);
    return true;
}

/* It trusts no size: Keys that another thread changes during a call must not crash the JVM. */
static struct lookup_text next_key(struct text *rest)
{
    int32_t size = -1;
    if (rest->size >= sizeof size) {
        memcpy(&size, rest->data, sizeof size);
        *rest = (struct text){rest->data + sizeof size, rest->size - sizeof size};
    }
    if (size < 0 || (size_t)size > rest->size)
        return (struct lookup_text){0};
    struct lookup_text key = {rest->data, (size_t)size};
    *rest = (struct text){rest->data + size, rest->size - key.size};
    return key;
}

static const struct lookup_text *read_texts(JNIEnv *env, struct text packed, size_t count,
                                            struct buffer *array)
{
    struct lookup_text *texts = packed.data ? make_room(env, array, count * sizeof *texts) : NULL;
    for (size_t i = 0; texts && i < count; i++)
        texts[i] = next_key(&packed);
    return texts;
}

static bool read_integers(struct binding *binding, struct text packed, struct lookup_keys *keys)
{
    JNIEnv *env = binding->env;
    int64_t *integers = make_room(env, &binding->key_array, keys->count * sizeof *integers);
    bool *is_null = make_room(env, &binding->nulls, keys->count * sizeof *is_null);
    if (!packed.data || !integers || !is_null)
        return false;
    for (size_t i = 0; i < keys->count; i++) {
        struct lookup_text key = next_key(&packed);
        is_null[i] = key.size != sizeof *integers;
        integers[i] = 0;
        if (!is_null[i])
            memcpy(&integers[i], key.data, sizeof *integers);
    }
    keys->integers = integers;
    keys->is_null = is_null;
    return true;
}

static jbyteArray copy_out(JNIEnv *env, const struct lookup_cells *cells, int64_t count)
{
    const struct text parts[] = {
        {(const char *)&count, sizeof count},
        {(const char *)cells->offsets, (size_t)(count + 1) * sizeof *cells->offsets},
        {(const char *)cells->types, (size_t)count},
        {cells->data, (size_t)cells->offsets[count]},
    };
    size_t size = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        size += parts[i].size;
    if (size > INT32_MAX) {
        fail(env, LOOKUP_TOO_LARGE, "the results pass 2 GiB: ask for fewer keys at a time");
        return NULL;
    }
    jbyteArray array = (*env)->NewByteArray(env, (jsize)size);
    char *bytes = array ? (*env)->GetPrimitiveArrayCritical(env, array, NULL) : NULL;
    if (!bytes) {
        fail(env, LOOKUP_NO_MEMORY, "out of memory");
        return NULL;
    }
    char *end = bytes;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].size)
            end = mempcpy(end, parts[i].data, parts[i].size);
    (*env)->ReleasePrimitiveArrayCritical(env, array, bytes, 0);
    return array;
}

static bool open_client(struct binding *binding, const char *packed, int timeout_ms, int retry_ms)
{
    struct lookup_options options = {.timeout_ms = timeout_ms,
                                     .retry_ms = retry_ms,
                                     .cancelled = is_interrupted,
                                     .context = binding};
    options.url = next_string(&packed);
    options.token = next_string(&packed);
    options.token_file = next_string(&packed);
    struct lookup_tls tls = {.ca_file = next_string(&packed)};
    tls.certificate_file = next_string(&packed);
    tls.key_file = next_string(&packed);
    binding->client = lookup_open(&options);
    return succeeded(binding, lookup_use_tls(binding->client, &tls));
}

JNIEXPORT jlong JNICALL Java_lookupd_Native_open(JNIEnv *env, jclass native, jbyteArray options,
                                                 jint timeout_ms, jint retry_ms)
{
    jlong handle = (jlong)calloc(1, sizeof(struct binding));
    if (!handle) {
        fail(env, LOOKUP_NO_MEMORY, "out of memory");
        return 0;
    }
    struct binding *binding = enter(env, native, handle);
    const char *packed = copy_all_in(env, options, &binding->names).data;
    if (packed && open_client(binding, packed, timeout_ms, retry_ms))
        return handle;
    Java_lookupd_Native_close(env, native, handle);
    return 0;
}

JNIEXPORT void JNICALL Java_lookupd_Native_close(JNIEnv *env, jclass native, jlong handle)
{
    struct binding *binding = enter(env, native, handle);
    lookup_close(binding->client);
    buffer_free(&binding->names);
    buffer_free(&binding->keys);
    buffer_free(&binding->points);
    buffer_free(&binding->key_array);
    buffer_free(&binding->point_array);
    buffer_free(&binding->nulls);
    free(binding);
}

JNIEXPORT jboolean JNICALL Java_lookupd_Native_isLocal(JNIEnv *env, jclass native, jlong handle)
{
    return lookup_is_local(enter(env, native, handle)->client);
}

JNIEXPORT jstring JNICALL Java_lookupd_Native_pin(JNIEnv *env, jclass native, jlong handle,
                                                  jbyteArray packed_query)
{
    struct binding *binding = enter(env, native, handle);
    struct lookup_query query;
    if (!read_query(binding, packed_query, &query) ||
        !succeeded(binding, lookup_pin(binding->client, &query)))
        return NULL;
    return (*env)->NewStringUTF(env, query.version);
}

JNIEXPORT jbyteArray JNICALL Java_lookupd_Native_vector(JNIEnv *env, jclass native, jlong handle,
                                                        jbyteArray packed_query, jint count,
                                                        jbyteArray packed_keys, jint keys_size,
                                                        jboolean are_integers,
                                                        jbyteArray packed_points, jint points_size)
{
    struct binding *binding = enter(env, native, handle);
    struct lookup_query query;
    if (!read_query(binding, packed_query, &query))
        return NULL;

    struct lookup_keys keys = {.count = (size_t)count};
    struct text packed = copy_in(env, packed_keys, keys_size, &binding->keys);
    if (!are_integers)
        keys.texts = read_texts(env, packed, keys.count, &binding->key_array);
    if (are_integers ? !read_integers(binding, packed, &keys) : !keys.texts)
        return NULL;
    if (packed_points) {
        packed = copy_in(env, packed_points, points_size, &binding->points);
        keys.at = read_texts(env, packed, keys.count, &binding->point_array);
        if (!keys.at)
            return NULL;
    }

    struct lookup_cells cells;
    if (!succeeded(binding, lookup_vector(binding->client, &query, &keys, NULL, 0, &cells)))
        return NULL;
    return copy_out(env, &cells, count);
}

JNIEXPORT jbyteArray JNICALL Java_lookupd_Native_reverse(JNIEnv *env, jclass native, jlong handle,
                                                         jbyteArray packed_query, jbyteArray utf8)
{
    struct binding *binding = enter(env, native, handle);
    struct lookup_query query;
    if (!read_query(binding, packed_query, &query))
        return NULL;
    struct text text = copy_all_in(env, utf8, &binding->keys);
    struct lookup_text value = {text.data, text.size};
    struct lookup_keys values = {.count = 1, .texts = &value};
    const int64_t *firsts;
    struct lookup_cells keys;
    if (!value.data ||
        !succeeded(binding, lookup_reverse(binding->client, &query, &values, &firsts, &keys)))
        return NULL;
    return copy_out(env, &keys, firsts[1]);
}
