/*
 * The leader cannot simply hand its versions to the workers. A table's name may come from a row, so
 * a worker may be the first to need it, even before the leader has loaded this module. So each
 * backend has a list that its workers find by themselves, and that any of them can add to.
 *
 * The lists are in dynamic shared memory. Its handle takes a few of the bytes that the server keeps
 * spare, so the module needs no place in shared_preload_libraries.
 */
#include "client/engines/postgresql/shared_pins.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/shmem.h"
#include "utils/dsa.h"
#include "utils/memutils.h"

#include "client/lookup.h"

struct shared_pin {
    dsa_pointer next;
    char version[LOOKUP_VERSION_SIZE];
    char table[];
};

struct pin_list {
    LWLock lock;
    int leader_pid;
    TimestampTz started_at;
    dsa_pointer first;
};

struct registry {
    dsa_handle area;
    dsa_pointer lists; /* one for each backend */
};

static dsa_area *area;
static struct pin_list *list;

static PGPROC *leader(void)
{
    return MyProc->lockGroupLeader ?: MyProc;
}

static void create_lists(struct registry *registry)
{
    int tranche = LWLockNewTrancheId();
    area = dsa_create(tranche);
    dsa_pointer pointer = dsa_allocate0(area, MaxBackends * sizeof(struct pin_list));
    struct pin_list *lists = dsa_get_address(area, pointer);
    for (int i = 0; i < MaxBackends; i++)
        LWLockInitialize(&lists[i].lock, tranche);
    dsa_pin(area);
    *registry = (struct registry){dsa_get_handle(area), pointer};
}

static void attach(void)
{
    MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    bool found;
    struct registry *registry = ShmemInitStruct("lookupd", sizeof *registry, &found);
    if (!found)
        registry->lists = InvalidDsaPointer;
    if (DsaPointerIsValid(registry->lists))
        area = dsa_attach(registry->area);
    else
        create_lists(registry);
    LWLockRelease(AddinShmemInitLock);
    dsa_pin_mapping(area);
    MemoryContextSwitchTo(outer);
    struct pin_list *lists = dsa_get_address(area, registry->lists);
    list = &lists[leader() - ProcGlobal->allProcs];
}

static void lock(void)
{
    if (!list)
        attach();
    LWLockAcquire(&list->lock, LW_EXCLUSIVE);
}

/* NULL at the end of the list. */
static struct shared_pin *pin_at(dsa_pointer pointer)
{
    return dsa_get_address(area, pointer);
}

static void start_afresh(void)
{
    while (DsaPointerIsValid(list->first)) {
        dsa_pointer first = list->first;
        list->first = pin_at(first)->next;
        dsa_free(area, first);
    }
    list->leader_pid = leader()->pid;
    list->started_at = GetCurrentStatementStartTimestamp();
}

/* A worker inherits the start time of its leader's statement. */
void shared_pins_join(void)
{
    lock();
    if (list->leader_pid != leader()->pid ||
        list->started_at != GetCurrentStatementStartTimestamp())
        start_afresh();
    LWLockRelease(&list->lock);
}

void shared_pins_reset(void)
{
    lock();
    start_afresh();
    LWLockRelease(&list->lock);
}

static bool find(const char *table, char *version)
{
    for (const struct shared_pin *pin = pin_at(list->first); pin; pin = pin_at(pin->next)) {
        if (strcmp(pin->table, table) == 0) {
            memcpy(version, pin->version, LOOKUP_VERSION_SIZE);
            return true;
        }
    }
    return false;
}

bool shared_pins_find(const char *table, char *version)
{
    lock();
    bool found = find(table, version);
    LWLockRelease(&list->lock);
    return found;
}

void shared_pins_offer(const char *table, char *version)
{
    lock();
    if (!find(table, version)) {
        size_t size = strlen(table) + 1;
        dsa_pointer pointer = dsa_allocate(area, sizeof(struct shared_pin) + size);
        struct shared_pin *pin = pin_at(pointer);
        memcpy(pin->version, version, LOOKUP_VERSION_SIZE);
        memcpy(pin->table, table, size);
        pin->next = list->first;
        list->first = pointer;
    }
    LWLockRelease(&list->lock);
}

void shared_pins_visit(void (*visit)(void *context, const char *table, const char *version),
                       void *context)
{
    lock();
    for (const struct shared_pin *pin = pin_at(list->first); pin; pin = pin_at(pin->next))
        visit(context, pin->table, pin->version);
    LWLockRelease(&list->lock);
}
