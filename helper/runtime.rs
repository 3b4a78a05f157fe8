//! What a libc would supply: the entry point, the arguments and the functions that the compiler calls.

use core::ffi::{CStr, c_char};
use core::ptr::{read_volatile, write_volatile};

use crate::path::Path;

#[cfg(target_arch = "x86_64")]
core::arch::global_asm!(".globl _start", "_start:", "mov rdi, rsp", "call {}", sym start);
#[cfg(target_arch = "aarch64")]
core::arch::global_asm!(".globl _start", "_start:", "mov x0, sp", "bl {}", sym start);

/// The kernel puts the count of arguments on the stack, then the arguments and the environment.
unsafe extern "C" fn start(stack: *const usize) -> ! {
    // SAFETY: both lists follow the count, and each ends with a null pointer.
    let (arguments, environment) = unsafe { (stack.add(1), stack.add(*stack + 2)) };
    let Err(error) = crate::main(Words(arguments.cast()), Words(environment.cast())) else {
        crate::sys::exit(0)
    };
    let mut message = Path::of(b"system error ");
    let _ = message.append_number(error.0);
    crate::fail(&[message.bytes()], 1)
}

/// A list of strings that ends with a null pointer, as `execve` takes it.
#[derive(Clone, Copy)]
pub struct Words(*const *const c_char);

impl Words {
    pub fn iter(self) -> impl Iterator<Item = &'static [u8]> {
        // SAFETY: nothing is read past the null pointer, and the strings last as long as the process.
        let pointers = (0..).map(move |index| unsafe { *self.0.add(index) });
        let pointers = pointers.take_while(|pointer| !pointer.is_null());
        pointers.map(|pointer| unsafe { CStr::from_ptr(pointer) }.to_bytes())
    }

    pub fn get(self, index: usize) -> Option<&'static [u8]> {
        self.iter().nth(index)
    }

    pub fn skip(self, count: usize) -> Self {
        Self(self.0.wrapping_add(self.iter().take(count).count()))
    }

    pub fn address(self) -> usize {
        self.0 as usize
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    crate::fail(&[b"internal error"], 125)
}

// Volatile access keeps the compiler from turning these loops into calls of themselves.

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    for index in 0..length {
        unsafe { write_volatile(to.add(index), *from.add(index)) };
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: i32, length: usize) -> *mut u8 {
    for index in 0..length {
        unsafe { write_volatile(to.add(index), byte as u8) };
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(a: *const u8, b: *const u8, length: usize) -> i32 {
    let differs = |index| unsafe { read_volatile(a.add(index)) != *b.add(index) };
    (0..length).any(differs).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    let is_inside = |index: &usize| unsafe { read_volatile(text.add(*index)) != 0 };
    (0..).take_while(is_inside).count()
}
