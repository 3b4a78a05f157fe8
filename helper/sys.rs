//! System calls, and those for processes and sockets. `files` has the others.

use core::ffi::CStr;

use crate::protocol::Header;
use crate::runtime::Words;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub u64);

pub type Result<T> = core::result::Result<T, Errno>;

impl Errno {
    pub const NOT_FOUND: Self = Self(2);
    pub const DENIED: Self = Self(13);
    pub const OTHER_DEVICE: Self = Self(18);
    pub const INVALID: Self = Self(22);
    pub const TOO_LARGE: Self = Self(27);
    pub const CLOSED: Self = Self(32);
    pub const NAME_TOO_LONG: Self = Self(36);
}

pub const SIGINT: u32 = 2;
pub const SIGQUIT: u32 = 3;
pub const SIGKILL: u32 = 9;
pub const SIGPIPE: u32 = 13;
pub const SIGTERM: u32 = 15;
pub const SIGCHLD: u32 = 17;
pub const CLOSE_ON_EXEC: usize = 0x8_0000;

/// A call's number on x86-64, and on Arm.
pub struct Call(pub usize, pub usize);

/// The caller vouches that each address among `given` is valid for what the call does with it.
pub unsafe fn call(Call(x86, arm): Call, given: &[usize]) -> Result<usize> {
    let number = if cfg!(target_arch = "x86_64") {
        x86
    } else {
        arm
    };
    let at = |index: usize| given.get(index).copied().unwrap_or(0);
    let result: isize;
    #[cfg(target_arch = "x86_64")]
    unsafe {
        core::arch::asm!("syscall", inlateout("rax") number => result,
            in("rdi") at(0), in("rsi") at(1), in("rdx") at(2), in("r10") at(3), in("r8") at(4),
            lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    #[cfg(target_arch = "aarch64")]
    unsafe {
        core::arch::asm!("svc 0", in("x8") number, inlateout("x0") at(0) => result,
            in("x1") at(1), in("x2") at(2), in("x3") at(3), in("x4") at(4), options(nostack));
    }
    usize::try_from(result).map_err(|_| Errno(result.unsigned_abs() as u64))
}

pub fn input<T: ?Sized>(value: &T) -> usize {
    core::ptr::from_ref(value).cast::<u8>() as usize
}

pub fn output<T: ?Sized>(value: &mut T) -> usize {
    core::ptr::from_mut(value).cast::<u8>() as usize
}

/// An open file, which is closed when it is dropped.
pub struct Fd(pub usize);

pub static STDIN: Fd = Fd(0);
pub static STDOUT: Fd = Fd(1);
pub static STDERR: Fd = Fd(2);

impl Drop for Fd {
    fn drop(&mut self) {
        let _ = unsafe { call(Call(3, 57), &[self.0]) };
    }
}

impl Fd {
    /// Reads until the buffer is full or the input ends.
    pub fn fill(&self, buffer: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            let rest = &mut buffer[filled..];
            match unsafe { call(Call(0, 63), &[self.0, output(rest), rest.len()]) }? {
                0 => break,
                count => filled += count,
            }
        }
        Ok(filled)
    }

    pub fn read_exact(&self, buffer: &mut [u8]) -> Result<()> {
        let is_full = self.fill(buffer)? == buffer.len();
        is_full.then_some(()).ok_or(Errno::CLOSED)
    }

    pub fn write_all(&self, mut data: &[u8]) -> Result<()> {
        while !data.is_empty() {
            data = &data[unsafe { call(Call(1, 64), &[self.0, input(data), data.len()]) }?..];
        }
        Ok(())
    }

    pub fn send(&self, header: Header) -> Result<()> {
        self.write_all(&header.to_bytes())
    }

    pub fn receive(&self) -> Result<Header> {
        let mut bytes = [0; Header::LENGTH];
        self.read_exact(&mut bytes)?;
        Header::from_bytes(&bytes).ok_or(Errno::INVALID)
    }

    /// Passes on the next `length` bytes, in pieces.
    pub fn copy(&self, mut length: u64, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        static mut BUFFER: [u8; 1 << 16] = [0; _];
        // SAFETY: there is one thread, and `take` never copies.
        let buffer = unsafe { (&raw mut BUFFER).as_mut() }.ok_or(Errno::INVALID)?;
        while length > 0 {
            let piece = &mut buffer[..length.min(1 << 16) as usize];
            self.read_exact(piece)?;
            length -= piece.len() as u64;
            take(piece)?;
        }
        Ok(())
    }

    pub fn accept(&self) -> Result<Self> {
        unsafe { call(Call(288, 242), &[self.0, 0, 0, CLOSE_ON_EXEC]) }.map(Self)
    }

    pub fn next_signal(&self) -> Result<u32> {
        let mut details = [0; 128];
        self.read_exact(&mut details)?;
        Ok(details[0].into())
    }
}

/// Which of the files can be read or have closed, after waiting at most `limit` milliseconds for one.
pub fn poll<const N: usize>(files: [Option<&Fd>; N], limit: Option<u64>) -> [bool; N] {
    const READABLE: i32 = 1;
    let mut entries = files.map(|file| [file.map_or(-1, |it| it.0 as i32), READABLE]);
    let mut time = limit.map(|limit| [limit / 1000, limit % 1000 * 1_000_000]);
    let time = time.as_mut().map_or(0, output);
    let _ = unsafe { call(Call(271, 73), &[output(&mut entries), N, time]) };
    entries.map(|[_, events]| events >> 16 != 0)
}

pub fn sleep(milliseconds: u64) {
    poll([], Some(milliseconds));
}

/// Milliseconds on a clock that never goes back.
pub fn now() -> u64 {
    let mut time = [0_u64; 2];
    let _ = unsafe { call(Call(228, 113), &[1, output(&mut time)]) };
    time[0] * 1000 + time[1] / 1_000_000
}

fn socket_at(path: &CStr, bind_or_connect: Call) -> Result<Fd> {
    const UNIX: u8 = 1;
    const STREAM: usize = 1;
    let (mut address, path) = ([0_u8; 110], path.to_bytes());
    address[0] = UNIX;
    address[2..][..path.len()].copy_from_slice(path);
    let socket = Fd(unsafe { call(Call(41, 198), &[UNIX.into(), STREAM | CLOSE_ON_EXEC]) }?);
    unsafe { call(bind_or_connect, &[socket.0, input(&address), address.len()]) }?;
    Ok(socket)
}

pub fn listen(path: &CStr) -> Result<Fd> {
    let socket = socket_at(path, Call(49, 200))?;
    unsafe { call(Call(50, 201), &[socket.0, 8]) }?;
    Ok(socket)
}

pub fn connect(path: &CStr) -> Result<Fd> {
    socket_at(path, Call(42, 203))
}

/// Bit 0 of `mask` stands for signal 1.
pub fn block_signals(mask: u64) {
    const REPLACE: usize = 2;
    let _ = unsafe { call(Call(14, 135), &[REPLACE, input(&mask), 0, 8]) };
}

/// A file from which every blocked signal can be read.
pub fn signal_file() -> Result<Fd> {
    let all = u64::MAX;
    unsafe { call(Call(289, 74), &[usize::MAX, input(&all), 8, CLOSE_ON_EXEC]) }.map(Fd)
}

/// A negative `process` is a group.
pub fn kill(process: isize, signal: u32) {
    let _ = unsafe { call(Call(62, 129), &[process as usize, signal as usize]) };
}

/// Gives 0 in the new process.
pub fn fork() -> Result<isize> {
    unsafe { call(Call(56, 220), &[SIGCHLD as usize]) }.map(|id| id as isize)
}

pub fn execute(file: &CStr, arguments: Words, environment: Words) -> Errno {
    let given = [input(file), arguments.address(), environment.address()];
    let outcome = unsafe { call(Call(59, 221), &given) };
    outcome.err().unwrap_or(Errno::INVALID)
}

/// A child that has ended, with its exit code as a shell gives it. Fails if there are no children.
pub fn reap() -> Result<Option<(isize, u64)>> {
    const NO_HANG: usize = 1;
    let mut status = 0_u32;
    let child = unsafe { call(Call(61, 260), &[usize::MAX, output(&mut status), NO_HANG]) }?;
    let code = match status & 0x7f {
        0 => (status >> 8) & 0xff,
        signal => 128 + signal,
    };
    Ok((child != 0).then_some((child as isize, code.into())))
}

/// Orphans become this process's children even where it is not process 1.
pub fn adopt_orphans() {
    const SET_CHILD_SUBREAPER: usize = 36;
    let _ = unsafe { call(Call(157, 167), &[SET_CHILD_SUBREAPER, 1]) };
}

/// Gives the process a group of its own, and the terminal if there is one.
pub fn lead_group(process: isize) {
    const SET_FOREGROUND: usize = 0x5410;
    let group = process as i32;
    let _ = unsafe { call(Call(109, 154), &[process as usize, 0]) };
    let _ = unsafe { call(Call(16, 29), &[0, SET_FOREGROUND, input(&group)]) };
}

pub fn group_of(process: isize) -> isize {
    unsafe { call(Call(121, 155), &[process as usize]) }.unwrap_or(0) as isize
}

pub fn process_id() -> isize {
    unsafe { call(Call(39, 172), &[]) }.unwrap_or(0) as isize
}

pub fn real_user() -> Result<usize> {
    unsafe { call(Call(102, 174), &[]) }
}

pub fn effective_user() -> Result<usize> {
    unsafe { call(Call(107, 175), &[]) }
}

pub fn become_user(user: Result<usize>) -> Result<()> {
    unsafe { call(Call(117, 147), &[user?; 3]) }.map(drop)
}

pub fn exit(code: u64) -> ! {
    loop {
        let _ = unsafe { call(Call(231, 94), &[code as usize]) };
    }
}
