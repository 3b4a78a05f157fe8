//! A path or a short text, without an allocator.

use core::ffi::CStr;

use crate::sys::{Errno, Result};

pub const LONGEST: usize = 4095;

pub struct Path {
    /// A zero follows the text.
    buffer: [u8; LONGEST + 1],
    length: usize,
}

impl Path {
    /// A text that is too long gives the empty path, which names no file.
    pub fn of(text: &[u8]) -> Self {
        let mut path = Self {
            buffer: [0; LONGEST + 1],
            length: 0,
        };
        let _ = path.append(text);
        path
    }

    pub fn append(&mut self, text: &[u8]) -> Result<()> {
        let end = self.length + text.len();
        if end > LONGEST {
            return Err(Errno::NAME_TOO_LONG);
        }
        self.buffer[self.length..end].copy_from_slice(text);
        self.truncate(end);
        Ok(())
    }

    pub fn append_number(&mut self, number: u64) -> Result<()> {
        if number >= 10 {
            self.append_number(number / 10)?;
        }
        self.append(&[b'0' + (number % 10) as u8])
    }

    pub fn join(&mut self, name: &[u8]) -> Result<()> {
        if !self.bytes().ends_with(b"/") {
            self.append(b"/")?;
        }
        self.append(name)
    }

    pub fn truncate(&mut self, length: usize) {
        self.length = length;
        self.buffer[length] = 0;
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }
}

impl core::ops::Deref for Path {
    type Target = CStr;

    fn deref(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.buffer).unwrap_or_default()
    }
}

pub fn number(text: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(text).ok()?, radix).ok()
}
