//! What `debug` changes in workloads, so that a debugger can attach to their containers.

pub mod annotation;
