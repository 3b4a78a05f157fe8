//! A container that a debugger can attach to.

use std::net::SocketAddr;
use std::sync::Arc;

use crate::manifest::ObjectId;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DebuggedContainer {
    /// The deployed object that the pod belongs to.
    pub workload: Arc<ObjectId>,
    pub namespace: String,
    pub pod: String,
    pub container: String,
    pub artifact: String,
    /// `go`, `jvm`, `nodejs`, `python` or `netcore`, unless the user wrote the pod's annotation.
    pub runtime: String,
    pub working_dir: String,
    pub ports: Vec<DebugPort>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DebugPort {
    /// Such as `dlv` or `dap`.
    pub protocol: String,
    pub port: u16,
    /// Where it is forwarded from, if it is.
    pub local: Option<SocketAddr>,
}
