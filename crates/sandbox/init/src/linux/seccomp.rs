//! Installs seccomp filters and handles their notifications. rustix has no API for either.
#![allow(unsafe_code)]

use std::{
    ffi::{c_int, c_long, c_ulong},
    io, mem,
    os::fd::{FromRawFd, OwnedFd},
};

use libc::{seccomp_notif, seccomp_notif_resp, sock_filter, sock_fprog};
use rustix::ioctl::{Opcode, Updater, ioctl};

use super::syscall::check_result;

const RECEIVE_OPCODE: Opcode = libc::SECCOMP_IOCTL_NOTIF_RECV as Opcode;
const SEND_OPCODE: Opcode = libc::SECCOMP_IOCTL_NOTIF_SEND as Opcode;

/// The result points into `filter`, which the kernel only reads.
fn build_program(filter: &[u8]) -> sock_fprog {
    sock_fprog { len: (filter.len() / size_of::<sock_filter>()) as u16, filter: filter.as_ptr().cast_mut().cast() }
}

/// Sets `no_new_privs`, without which an unprivileged process cannot install a filter, then installs `filter`.
pub fn install_filter(filter: &[u8]) -> io::Result<()> {
    let (program, mode) = (build_program(filter), c_ulong::from(libc::SECCOMP_MODE_FILTER));
    let (off, on): (c_ulong, c_ulong) = (0, 1);
    // SAFETY: the first call takes integers only; the second reads `program` and `filter`, which outlive it.
    unsafe {
        check_result("prctl(PR_SET_NO_NEW_PRIVS)", libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, off, off, off))?;
        check_result("prctl(PR_SET_SECCOMP)", libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program)).map(drop)
    }
}

/// Returns the descriptor on which the filter's notifications arrive. It has `O_CLOEXEC` set. Needs Linux 5.19.
pub fn install_notifying_filter(filter: &[u8]) -> io::Result<OwnedFd> {
    let (program, operation) = (build_program(filter), c_ulong::from(libc::SECCOMP_SET_MODE_FILTER));
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the call reads `program` and `filter`, which outlive it.
    let result = unsafe { libc::syscall(libc::SYS_seccomp, operation, flags, &raw const program) };
    let descriptor = check_result("seccomp", result as c_int)?;
    // SAFETY: the kernel just opened `descriptor`, so it has no other owner.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
}

pub struct Notification {
    pub id: u64,
    /// The first argument, if the system call is `kill`.
    pub kill_target: Option<c_int>,
}

/// Blocks until a system call matches the filter. `None` if its caller was interrupted first.
pub fn receive_notification(listener: &OwnedFd) -> Option<Notification> {
    // SAFETY: `seccomp_notif` contains only integers. The kernel requires it to be zeroed.
    let mut received: seccomp_notif = unsafe { mem::zeroed() };
    // SAFETY: the opcode takes a `seccomp_notif`.
    unsafe { ioctl(listener, Updater::<RECEIVE_OPCODE, _>::new(&mut received)) }.ok()?;
    let kill_target = (c_long::from(received.data.nr) == libc::SYS_kill).then_some(received.data.args[0] as c_int);
    Some(Notification { id: received.id, kill_target })
}

/// The system call returns 0 if `is_emulated`, and otherwise runs as usual.
pub fn send_notification_response(listener: &OwnedFd, id: u64, is_emulated: bool) {
    let flags = if is_emulated { 0 } else { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 };
    let mut response = seccomp_notif_resp { id, val: 0, error: 0, flags };
    // SAFETY: the opcode takes a `seccomp_notif_resp`.
    let _ = unsafe { ioctl(listener, Updater::<SEND_OPCODE, _>::new(&mut response)) };
}
