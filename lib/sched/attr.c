#include "sched/attr.h"

#include "sched/lifetime.h"
#include "sched/runtime.h"

#include <bthread/bthread.h>
#include <bthread/numa.h>
#include <string.h>

enum { USER_FLAGS = UINT16_MAX & ~(TASK_STACK_TYPE_MASK | TASK_HAS_EXTRAS) };

_Static_assert(((BTHREAD_JOINABLE | BTHREAD_PINNED | BTHREAD_LOW_PRIORITY) & ~USER_FLAGS) == 0,
               "the flags fit a task's");

BTU_API int bthread_attr_init(bthread_attr_t *attr)
{
    *attr = BTHREAD_ATTR_NORMAL;
    return 0;
}

BTU_API int bthread_attr_destroy(bthread_attr_t *attr)
{
    (void)attr;
    return 0;
}

static void copy_name(char to[TASK_NAME_SIZE], const char *from)
{
    size_t length = strnlen(from, TASK_NAME_SIZE - 1);
    memmove(to, from, length);
    to[length] = '\0';
}

BTU_API void bthread_attr_set_name(bthread_attr_t *attr, const char *name)
{
    if (attr)
        copy_name(attr->name, name ? name : "");
}

BTU_API int bthread_attr_setstacksize(bthread_attr_t *attr, size_t size)
{
    if (!attr || size == 0 || size > MAX_STACK_SIZE)
        return EINVAL;
    attr->stack_size = size;
    return 0;
}

static bool is_policy(int policy)
{
    return policy == BTHREAD_NODE_PREFER || policy == BTHREAD_NODE_BIND;
}

BTU_API int bthread_attr_setnode(bthread_attr_t *attr, int node, int policy)
{
    if (!attr || (node != BTHREAD_NODE_ANY && (!is_policy(policy) || btu_topology_index(node) < 0)))
        return EINVAL;
    attr->node = node == BTHREAD_NODE_ANY ? 0 : node;
    attr->node_policy = node == BTHREAD_NODE_ANY ? 0 : policy;
    return 0;
}

int btu_resolve_node(int tag, int node_id, int policy)
{
    int node = btu_topology_index(node_id);
    if (node < 0 || !is_policy(policy))
        return -1;
    bool has_workers = load_relaxed(&btu_runtime.tags[tag].groups[node]->worker_count) != 0;
    return has_workers || policy == BTHREAD_NODE_PREFER ? node : -1;
}

static void place(struct task *task, int node, int policy)
{
    if (policy)
        store_relaxed(&task->home_node, (uint8_t)node);
    task->lane = (uint8_t)((policy == BTHREAD_NODE_BIND ? REACH_NODE : REACH_TAG) +
                           (task->flags & BTHREAD_LOW_PRIORITY ? LANE_LOW : LANE_ORDINARY));
    bool is_special = policy || task->kind == TASK_STACKLESS ||
                      (task->flags & (BTHREAD_LOW_PRIORITY | BTHREAD_PINNED));
    task->route = (uint16_t)((task->route & ROUTE_TAG_MASK) | (is_special ? ROUTE_SPECIAL : 0));
}

void btu_task_move(struct task *self, int node, int policy)
{
    btu_task_hold(self, task_id(self)); /* against bthread_getattr */
    self->flags |= TASK_HAS_EXTRAS;
    store_relaxed(&self->node_policy, (uint8_t)policy);
    place(self, node, policy);
    task_release(self);
}

static int apply_extras(struct task *task, const bthread_attr_t *attr)
{
    int policy = attr->node == BTHREAD_NODE_ANY ? 0 : attr->node_policy;
    int node = policy ? btu_resolve_node(task->route, attr->node, policy) : 0;
    if (node < 0 || attr->stack_size > MAX_STACK_SIZE)
        return EINVAL;
    if (attr->stack_size)
        task->stack_class = (uint8_t)btu_stack_class(attr->stack_size);
    task->flags |= TASK_HAS_EXTRAS;
    task->stack_size = attr->stack_size;
    task->locals.keytable_pool = attr->keytable_pool;
    copy_name(task->name, attr->name);
    store_relaxed(&task->node_policy, (uint8_t)policy);
    place(task, node, policy);
    return 0;
}

int btu_apply_attr(struct task *task, const bthread_attr_t *attr)
{
    unsigned type = attr->stack_type ? attr->stack_type : BTHREAD_STACKTYPE_NORMAL;
    if (type > BTHREAD_STACKTYPE_LARGE || attr->tag < BTHREAD_TAG_INVALID ||
        attr->tag >= btu_runtime.tag_count)
        return EINVAL;
    if (attr->tag != BTHREAD_TAG_INVALID)
        task->route = (uint16_t)attr->tag;
    task->flags = (uint16_t)((attr->flags & USER_FLAGS) | type);
    if (type == BTHREAD_STACKTYPE_PTHREAD)
        task->kind = TASK_STACKLESS;
    else
        task->stack_class = (uint8_t)(type - BTHREAD_STACKTYPE_SMALL);
    if (attr->name[0] || attr->stack_size || attr->keytable_pool || attr->node_policy)
        return apply_extras(task, attr);
    place(task, 0, 0);
    return 0;
}

bool btu_task_is_low_priority(const struct task *task)
{
    return task->flags & BTHREAD_LOW_PRIORITY;
}

BTU_API int bthread_getattr(bthread_t id, bthread_attr_t *attr)
{
    struct task *task = task_of_id(id);
    if (!task || runtime_start() != 0 || !btu_task_hold(task, id)) {
        errno = EINVAL;
        return -1;
    }
    int policy = load_relaxed(&task->node_policy);
    *attr = (bthread_attr_t){
        .stack_type = task->flags & TASK_STACK_TYPE_MASK,
        .flags = task->flags & USER_FLAGS,
        .keytable_pool = task->locals.keytable_pool,
        .tag = task->route & ROUTE_TAG_MASK,
        .stack_size = task->stack_size,
        .node = policy ? btu_runtime.topology->nodes[load_relaxed(&task->home_node)].id : 0,
        .node_policy = policy,
    };
    copy_name(attr->name, task->name);
    task_release(task);
    return 0;
}
