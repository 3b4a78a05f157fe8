//! What happens in a command, as typed facts.
//!
//! Stages send an [`Event`] to the [`Reporter`], which queues it for each reader. Wording belongs
//! to the readers in `report`. [`Status`] is a fold over the same events.

mod check;
mod debugging;
mod detail;
mod facts;
mod log_store;
mod project;
mod queue;
mod reporter;
mod saves;
mod service;
mod status;
mod task;
mod warnings;

pub use check::{Check, CheckStatus};
pub use debugging::{DebugPort, DebuggedContainer};
pub use detail::{Cause, Change, Detail, Pod, Port, Trigger};
pub use facts::{Drift, Envelope, Event, LogSource, Outcome};
pub use log_store::{LogPage, LogRange, Origin, StoredLine};
pub use project::{ArtifactSummary, ProjectSummary};
pub use queue::Queue;
pub use reporter::{Reporter, RunningTask};
pub use saves::{Save, Step, StepState};
pub use service::{Parts, Selection, Service, ServiceKind, Services};
pub use status::{Current, Status, Target};
pub use task::{Hold, Phase, Progress, Summary, Task};
pub use warnings::Warnings;
