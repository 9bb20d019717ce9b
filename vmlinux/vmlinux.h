/*
 * The kernel's types, cut down to the fields that the sampler reads. CO-RE finds each field by
 * name when the program loads, so order and gaps mean nothing here. A ___suffix marks another
 * shape that the same type has on some kernels; bpf/compat chooses between them.
 */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#include "thread.h"

struct kernfs_node {
	__u64 id;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct super_block {
	__u32 s_dev;
	struct dentry *s_root;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	unsigned int i_nlink;
	__u32 i_generation;
	__s64 i_size;
	__s64 i_mtime_sec;
	__u32 i_mtime_nsec;
};

struct inode___6_1 {
	struct timespec64 i_mtime;
};

struct inode___6_7 {
	struct timespec64 __i_mtime;
};

struct dentry {
	struct inode *d_inode;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct file {
	struct inode *f_inode;
};

struct fdtable {
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct ns_common {
	unsigned int inum;
	__u64 ns_id; /* from 6.18 */
};

struct cgroup_namespace {
	struct ns_common ns;
	struct css_set *root_cset;
};

struct ipc_namespace {
	struct ns_common ns;
	struct vfsmount *mq_mnt;
};

struct mnt_namespace {
	struct ns_common ns;
	__u64 seq; /* until 6.17 */
};

struct net {
	struct ns_common ns;
	__u32 hash_mix; /* random */
};

struct pid_namespace {
	struct ns_common ns;
	struct task_struct *child_reaper;
};

struct time_namespace {
	struct ns_common ns;
};

struct user_namespace {
	struct ns_common ns;
};

struct uts_namespace {
	struct ns_common ns;
};

struct nsproxy {
	struct uts_namespace *uts_ns;
	struct ipc_namespace *ipc_ns;
	struct mnt_namespace *mnt_ns;
	struct net *net_ns;
	struct time_namespace *time_ns;
	struct cgroup_namespace *cgroup_ns;
};

struct cred {
	struct user_namespace *user_ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct maple_tree {
	void *ma_root;
};

struct maple_range_64 {
	unsigned long pivot[15];
	void *slot[16];
};

struct maple_arange_64 {
	unsigned long pivot[9];
	void *slot[10];
};

typedef struct {
	void *vdso;
} mm_context_t;

struct seqcount {
	unsigned int sequence;
};

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct mm_struct___5_10 {
	struct rb_root mm_rb;
};

struct vm_area_struct___5_10 {
	struct rb_node vm_rb;
};

struct mm_struct___6_4 {
	int mm_lock_seq;
};

struct xol_area {
	unsigned long vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

struct return_instance {
	unsigned long stack;
	unsigned long orig_ret_vaddr;
	struct return_instance *next;
};

struct uprobe_task {
	struct return_instance *return_instances;
};

typedef struct {
	long counter;
} atomic_long_t;

struct percpu_counter {
	__s64 count;
};

struct mm_rss_stat {
	atomic_long_t count[4];
};

struct mm_struct___6_1 {
	struct mm_rss_stat rss_stat;
};

struct mm_struct {
	struct percpu_counter rss_stat[4]; /* from 6.2 */
	struct seqcount mm_lock_seq;	   /* from 6.14 */
	struct maple_tree mm_mt;
	unsigned long exec_vm;
	unsigned long start_code, end_code, start_data;
	unsigned long start_stack;
	mm_context_t context;
	struct file *exe_file;
	struct uprobes_state uprobes_state;
};

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	struct mm_struct *vm_mm;
	unsigned long vm_flags;
	unsigned long vm_pgoff;
	struct file *vm_file;
};

struct page_counter {
	atomic_long_t usage;
	unsigned long max;
};

struct mem_cgroup {
	struct cgroup_subsys_state css;
	struct page_counter memory, memsw;
};

struct page {
	unsigned long memcg_data;
};

struct page___5_10 {
	struct mem_cgroup *mem_cgroup;
};

struct list_head {
	struct list_head *next;
};

struct rt_prio_array {
	struct list_head queue[1];
};

struct rt_rq {
	struct rt_prio_array active;
	unsigned int rt_nr_running;
};

struct scx_rq {
	struct list_head runnable_list;
};

struct rq {
	struct rt_rq rt;
	struct scx_rq scx; /* from 6.12 */
	unsigned int nr_running;
	__u64 clock;
	__u64 clock_task;
	__u64 clock_pelt;
	unsigned long lost_idle_time;
	struct list_head cfs_tasks;
};

struct cfs_rq {
	struct rq *rq;
	__u64 throttled_clock_pelt;
	__u64 throttled_clock_pelt_time;
	__u64 throttled_clock_self; /* from 6.6 */
	__u64 throttled_clock_self_time;
	int throttle_count;
};

struct cfs_rq___5_10 {
	__u64 throttled_clock_task;
	__u64 throttled_clock_task_time;
};

struct sched_rt_entity {
	struct list_head run_list;
	struct rt_rq *my_q;
};

struct sched_ext_entity {
	struct list_head runnable_node;
};

struct sched_entity {
	struct list_head group_node;
	__u64 sum_exec_runtime;
	unsigned char sched_delayed; /* from 6.12 */
	struct cfs_rq *cfs_rq;
};

struct task_struct___5_10 {
	long state;
};

struct task_struct {
	unsigned int __state; /* from 5.14 */
	int on_cpu;
	int wake_cpu;
	int prio;
	struct sched_entity se;
	struct sched_rt_entity rt;
	struct sched_ext_entity scx;
	unsigned int in_iowait : 1;
	unsigned long nvcsw;
	unsigned long nivcsw;
	void *stack;
	unsigned int flags;
	struct mm_struct *mm;
	unsigned int in_execve : 1;
	int pid;
	int tgid;
	struct list_head children, sibling;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	__u64 start_time;
	__u64 start_boottime;
	const struct cred *real_cred;
	char comm[16];
	struct files_struct *files;
	struct nsproxy *nsproxy;
	__u64 self_exec_id;
	struct css_set *cgroups;
	struct uprobe_task *utask;
	struct thread_struct thread;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

struct bpf_iter__bpf_map_elem {
	struct bpf_iter_meta *meta;
	struct bpf_map *map;
	void *key;
};

#pragma clang attribute pop

enum cgroup_subsys_id {
	cpuset_cgrp_id,
	cpu_cgrp_id,
	cpuacct_cgrp_id,
	memory_cgrp_id,
	pids_cgrp_id,
};

enum cpuhp_state {
	CPUHP_AP_PERF_ONLINE,
};

enum maple_type {
	maple_leaf_64 = 1,
	maple_range_64,
	maple_arange_64,
};

#define PF_EXITING 0x00000004
#define PF_IO_WORKER 0x00000010
#define PF_USER_WORKER 0x00004000 /* unused before 6.4 */
#define PF_KTHREAD 0x00200000

#define TASK_DEAD 0x80

#define SIGKILL 9
#define SEND_SIG_PRIV 1

#define GFP_MOVABLE 0x08

#define MM_ANONPAGES 1
#define MM_SHMEMPAGES 3

#define MAX_RT_PRIO 100

#define VM_EXEC 0x4
#define VM_MAYSHARE 0x80

#define MAX_PID_NS_LEVEL 32
