//! Every promise about pods, on a real kubelet. `integration/test` runs these last, inside `guest/run`.

mod causes;
mod debug;
mod example;
mod forward;
mod init;
mod jobs;
mod live;
mod logs;
mod outages;
mod registry;
mod shapes;
mod sync;
mod team;
