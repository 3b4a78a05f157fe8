//! What follows a deploy, and the loop around it. Tests that need a kubelet are in `on_node`.

mod dev_loop;
pub mod outages;
mod passing;
mod status;
mod sync_auto;
pub mod sync_rules;
mod triggers;
pub mod world;
