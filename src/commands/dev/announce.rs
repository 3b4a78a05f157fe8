//! Makes this `dev` known to commands in other terminals, and to another `dev`.

use crate::api::{Handle, Record, Socket};
use crate::commands::pipeline::PipelineFlags;
use crate::dev::Loaded;
use crate::error::{Error, Result};
use crate::event::Reporter;

/// It comes before the config is read, so that a `devloop wait` may follow `devloop dev &` at once.
pub fn open_socket(handle: &Handle, flags: &PipelineFlags, reporter: &Reporter) -> Option<Socket> {
    let record = Record {
        folder: Record::real_path("."),
        config: flags.project.filename.as_ref().map(Record::real_path),
        kubeconfig: flags.cluster.kubeconfig.as_ref().map(Record::real_path),
        profiles: Record::names(&flags.project.profile),
        modules: Record::names(&flags.project.module),
        has_container_logs: flags.tails_in_dev(),
        ..Record::default()
    };
    or_warn(Socket::open(handle, record), reporter)
}

/// Adds what the config has told, and names each other `dev` that deploys the same.
pub async fn add_project(socket: &mut Socket, projects: &[Loaded], reporter: &Reporter) {
    let updated = socket.update(|record| {
        record.targets = reporter.with_status(|status| status.targets.clone());
        record.config = projects
            .first()
            .map(|it| Record::real_path(&it.project.file));
        for module in projects.iter().flat_map(|loaded| &loaded.project.modules) {
            let artifacts = module.config.build.artifacts.iter();
            let contexts = artifacts.map(|artifact| module.path(&*artifact.context));
            let beside_config = module.file.parent().filter(|_| module.file.is_absolute());
            let folders = contexts
                .chain([module.dir.clone()])
                .chain(beside_config.map(Into::into));
            record.other_folders.extend(folders.map(Record::real_path));
        }
        record.other_folders.sort();
        record.other_folders.dedup();
    });
    or_warn(updated, reporter);
    let own = socket.record();
    for other in Record::all().await {
        if other.socket != own.socket && other.is_same_deployment(own) {
            let message = "another `devloop dev` is already running on this deployment";
            let hint = format!("stop it with `devloop stop --pid {}`", other.pid);
            reporter.warn(Error::new(format!("{message}: {}", other.describe())).hint(hint));
        }
    }
}

fn or_warn<T>(outcome: Result<T>, reporter: &Reporter) -> Option<T> {
    let warn = |error: Error| {
        reporter.warn(error.about("commands in other terminals cannot find this `dev`"))
    };
    outcome.map_err(warn).ok()
}
