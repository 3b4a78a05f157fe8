//! What follows a deploy, and the loop around it.

mod causes;
mod dev_loop;
mod example;
mod forward;
mod logs;
mod outages;
mod status;
mod sync;
mod triggers;
mod world;
