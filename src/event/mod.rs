//! What happens in a command, as typed facts.
//!
//! Stages send an [`Event`] to the [`Reporter`], which queues it for each reader. Wording belongs
//! to the readers in `report`. [`Status`] is a fold over the same events.

mod facts;
mod queue;
mod reporter;
mod status;
mod task;
mod warnings;

pub use facts::{Drift, Envelope, Event, LogSource, Outcome};
pub use queue::Queue;
pub use reporter::{Reporter, RunningTask};
pub use status::Status;
pub use task::{Hold, Phase, Progress, Summary, Task};
pub use warnings::Warnings;
