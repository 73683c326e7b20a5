//! The system calls that are denied in every sandbox. They fail with `ENOSYS`, so that libraries use their fallbacks.

use std::{collections::BTreeMap, env::consts::ARCH};

use libc::*;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

#[rustfmt::skip]
const DENIED_SYSCALLS: &[c_long] = &[
    // System calls that access other processes' memory and file descriptors.
    SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev, SYS_pidfd_getfd, SYS_kcmp,
    // Namespaces and mounts. A seccomp filter cannot inspect the flags of `clone3`.
    SYS_unshare, SYS_setns, SYS_clone3, SYS_mount, SYS_umount2, SYS_pivot_root, SYS_chroot, SYS_open_tree,
    SYS_move_mount, SYS_fsopen, SYS_fsconfig, SYS_fsmount, SYS_fspick, SYS_mount_setattr, SYS_open_by_handle_at,
    // Kernel subsystems that have a large attack surface, or that are shared with the host.
    SYS_bpf, SYS_perf_event_open, SYS_userfaultfd, SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register,
    SYS_keyctl, SYS_add_key, SYS_request_key, SYS_syslog, SYS_fanotify_init, SYS_init_module, SYS_finit_module,
    SYS_delete_module, SYS_kexec_load, SYS_reboot, SYS_swapon, SYS_swapoff, SYS_acct, SYS_quotactl,
    // Memory that would belong to no process and no file system, and so bypass memory accounting.
    SYS_memfd_create, SYS_memfd_secret, SYS_shmget, SYS_msgget, SYS_semget, SYS_mq_open,
    // Scheduling changes that could starve the init, which does the resource accounting.
    SYS_setpriority, SYS_sched_setscheduler, SYS_sched_setattr,
    // Tasks confined to one processor would appear to be starved by the load on the others.
    SYS_sched_setaffinity,
];

fn build_condition(argument: u8, operator: SeccompCmpOp, value: u64) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(argument, SeccompCmpArgLen::Dword, operator, value)
}

/// Returns the filter that denies system calls, encoded as BPF instructions.
pub fn build_deny_filter() -> Result<Vec<u8>, BackendError> {
    use SeccompCmpOp::{MaskedEq, Ne};
    let build_mask_rule =
        |argument, bits: c_int| SeccompRule::new(vec![build_condition(argument, MaskedEq(bits as u64), bits as u64)?]);
    // Other address families, such as vsock, are not confined by the network namespace.
    let families = [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK].map(|family| build_condition(0, Ne, family as u64));
    let other_family = SeccompRule::new(families.into_iter().collect::<Result<_, _>>()?)?;

    let mut rules: BTreeMap<_, _> =
        DENIED_SYSCALLS.iter().map(|&syscall_number| (syscall_number, Vec::new())).collect();
    rules.insert(SYS_socket, vec![other_family.clone()]);
    rules.insert(SYS_socketpair, vec![other_family]);
    rules.insert(SYS_clone, vec![build_mask_rule(0, CLONE_NEWUSER)?]);
    rules.insert(SYS_mmap, vec![build_mask_rule(3, MAP_SHARED | MAP_ANONYMOUS)?]);
    rules.insert(SYS_prlimit64, vec![SeccompRule::new(vec![build_condition(0, Ne, 0)?])?]);
    let filter =
        SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(ENOSYS as u32), ARCH.try_into()?)?;

    // The x32 ABI on x86-64 exposes every system call under a second number, with this bit set.
    const X32: u32 = 0x4000_0000;
    let x32_deny_instructions = [
        ((BPF_LD | BPF_W | BPF_ABS) as u16, 0, 0, 0),
        ((BPF_JMP | BPF_JGE | BPF_K) as u16, 0, 1, X32),
        (RETURN, 0, 0, SECCOMP_RET_ERRNO | ENOSYS as u32),
    ];
    Ok(encode_program(x32_deny_instructions.into_iter().chain(compile_filter(filter)?)))
}

/// The filter that notifies the init of each system call that can cause an immediate or deferred SIGKILL.
pub fn build_kill_filter() -> Result<Vec<u8>, BackendError> {
    use SeccompCmpOp::{Eq, MaskedEq, Ne};
    let build_equality = |argument, value: c_int| build_condition(argument, Eq, value as u64);
    let has_new_limit = SeccompCondition::new(2, SeccompCmpArgLen::Qword, Ne, 0)?;
    const F_SETSIG: c_int = 10;
    let conditions = [
        (SYS_kill, vec![build_equality(1, SIGKILL)?]),
        (SYS_tkill, vec![build_equality(1, SIGKILL)?]),
        (SYS_tgkill, vec![build_equality(2, SIGKILL)?]),
        (SYS_rt_sigqueueinfo, vec![build_equality(1, SIGKILL)?]),
        (SYS_rt_tgsigqueueinfo, vec![build_equality(2, SIGKILL)?]),
        (SYS_pidfd_send_signal, vec![build_equality(1, SIGKILL)?]),
        (SYS_prctl, vec![build_equality(0, PR_SET_PDEATHSIG)?, build_equality(1, SIGKILL)?]),
        (SYS_fcntl, vec![build_equality(1, F_SETSIG)?, build_equality(2, SIGKILL)?]),
        (SYS_clone, vec![build_condition(0, MaskedEq(CSIGNAL as u64), SIGKILL as u64)?]),
        (SYS_setrlimit, vec![build_equality(0, RLIMIT_CPU as c_int)?]),
        (SYS_prlimit64, vec![build_equality(1, RLIMIT_CPU as c_int)?, has_new_limit]),
    ];
    // A seccomp filter cannot inspect the signal number passed to `timer_create`.
    let mut rules = BTreeMap::from([(SYS_timer_create, Vec::new())]);
    for (syscall_number, conditions) in conditions {
        rules.insert(syscall_number, vec![SeccompRule::new(conditions)?]);
    }
    // seccompiler has no action for notifications, so `Trace` is compiled and then replaced.
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Trace(0), ARCH.try_into()?)?;
    Ok(encode_program(compile_filter(filter)?.map(|instruction| match instruction {
        (RETURN, jump_if_true, jump_if_false, SECCOMP_RET_TRACE) => {
            (RETURN, jump_if_true, jump_if_false, SECCOMP_RET_USER_NOTIF)
        }
        other => other,
    })))
}

/// The opcode, the jump offsets if true and if false, and the operand.
type Instruction = (u16, u8, u8, u32);
const RETURN: u16 = (BPF_RET | BPF_K) as u16;

fn compile_filter(filter: SeccompFilter) -> Result<impl Iterator<Item = Instruction>, BackendError> {
    Ok(BpfProgram::try_from(filter)?
        .into_iter()
        .map(|instruction| (instruction.code, instruction.jt, instruction.jf, instruction.k)))
}

fn encode_program(instructions: impl Iterator<Item = Instruction>) -> Vec<u8> {
    instructions
        .flat_map(|(code, jump_if_true, jump_if_false, operand)| {
            [&code.to_ne_bytes()[..], &[jump_if_true, jump_if_false], &operand.to_ne_bytes()].concat()
        })
        .collect()
}
