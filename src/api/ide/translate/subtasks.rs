//! The events for one build, rollout, sync or other task within a stage.

use serde_json::{Value, json};

use super::Translator;
use crate::api::ide::schema::Version;
use crate::api::ide::stage::{Stage, Standing};
use crate::event::{Phase, Progress, Summary};
use crate::platform;

/// What most events of version 1 say of how they stand.
pub fn v1_fields(stage: Stage, standing: &Standing) -> Value {
    let problem = stage.problem(standing);
    json!({
        "status": stage.word(standing, Version::V1),
        "err": standing.message(),
        "errCode": problem["errCode"].as_str().unwrap_or("OK"),
        "actionableErr": problem,
    })
}

impl Translator {
    pub(super) fn send_subtask(&mut self, stage: Stage, id: &str, phase: &Phase, now: &Standing) {
        let kind = match stage {
            Stage::Build => return self.send_build(id, phase, now),
            Stage::StatusCheck => return self.send_rollout(id, phase, now),
            _ if matches!(phase, Phase::Progress(_)) => return,
            Stage::Sync => return self.send_sync(id, phase, now),
            Stage::Test => "testEvent",
            Stage::Render => "renderEvent",
            Stage::Deploy => "deploySubtaskEvent",
            Stage::Verify => "verifyEvent",
            Stage::Exec => "execEvent",
            Stage::DevLoop | Stage::PortForward => return,
        };
        let fields = self.v2_fields(stage, id, now);
        self.streams.v2(kind, fields);
    }

    /// A build has two steps. A miss in the cache is the failure of the first, with no error.
    fn send_build(&mut self, artifact: &str, phase: &Phase, now: &Standing) {
        (self.state.artifacts).insert(artifact.into(), now.clone());
        let mut has_missed = self.building.iter().any(|name| name == artifact);
        let misses = matches!(
            phase,
            Phase::Progress(Progress::Building)
                | Phase::Succeeded(Summary::Built(_))
                | Phase::Failed(_)
        );
        if misses && !std::mem::replace(&mut has_missed, true) {
            self.building.push(artifact.into());
            let mut fields = self.build_fields(artifact, "Cache", &Standing::InProgress);
            fields["status"] = json!("Failed");
            self.streams.v2("buildSubtaskEvent", fields);
            self.send_build_step(artifact, &Standing::InProgress);
        }
        if matches!(phase, Phase::Progress(_)) {
            return;
        }
        self.building.retain(|name| name != artifact);
        if has_missed {
            self.send_build_step(artifact, now);
        } else {
            let fields = self.build_fields(artifact, "Cache", now);
            self.streams.v2("buildSubtaskEvent", fields);
        }
    }

    fn send_build_step(&mut self, artifact: &str, now: &Standing) {
        let fields = self.build_fields(artifact, "Build", now);
        self.streams.v2("buildSubtaskEvent", fields);
        let mut fields = v1_fields(Stage::Build, now);
        fields["artifact"] = json!(artifact);
        fields["hostPlatform"] = json!(platform::name());
        (self.streams).v1("buildEvent", fields, entry(Stage::Build, artifact, now));
    }

    fn build_fields(&self, artifact: &str, step: &str, now: &Standing) -> Value {
        let mut fields = self.v2_fields(Stage::Build, artifact, now);
        fields["artifact"] = json!(artifact);
        fields["step"] = json!(step);
        fields["hostPlatform"] = json!(platform::name());
        fields
    }

    fn send_rollout(&mut self, resource: &str, phase: &Phase, now: &Standing) {
        let stage = Stage::StatusCheck;
        (self.state.rollouts).insert(resource.into(), now.clone());
        let message = match phase {
            Phase::Progress(Progress::Reported(text)) | Phase::Succeeded(Summary::Ready(text)) => {
                text.clone()
            }
            _ => now.message(),
        };
        let code = match now {
            Standing::InProgress => "STATUSCHECK_DEPLOYMENT_ROLLOUT_PENDING",
            _ => stage.code(now),
        };
        let mut fields = json!({"resource": resource, "message": message, "statusCode": code, "actionableErr": stage.problem(now)});
        let mut old = fields.clone();
        old["status"] = json!(stage.word(now, Version::V1));
        old["err"] = json!(now.message());
        (self.streams).v1("resourceStatusCheckEvent", old, entry(stage, resource, now));
        fields["id"] = json!(resource);
        fields["task_id"] = json!(self.task_id(stage.parent()));
        fields["status"] = json!(stage.word(now, Version::V2));
        self.streams.v2("statusCheckSubtaskEvent", fields);
    }

    fn send_sync(&mut self, artifact: &str, phase: &Phase, now: &Standing) {
        let count = match phase {
            Phase::Succeeded(Summary::Synced(files)) => files.len(),
            _ => 0,
        };
        let stage = Stage::Sync;
        let (mut old, mut new) = (v1_fields(stage, now), self.v2_fields(stage, artifact, now));
        for fields in [&mut old, &mut new] {
            fields["image"] = json!(artifact);
            fields["fileCount"] = json!(count);
        }
        (self.streams).v1("fileSyncEvent", old, entry(stage, artifact, now));
        self.streams.v2("fileSyncEvent", new);
    }

    fn v2_fields(&self, stage: Stage, id: &str, now: &Standing) -> Value {
        json!({
            "id": id,
            "task_id": self.task_id(stage),
            "status": stage.word(now, Version::V2),
            "actionableErr": stage.problem(now),
        })
    }
}

fn entry(stage: Stage, subject: &str, now: &Standing) -> String {
    format!("{stage:?} of {subject}: {}", stage.word(now, Version::V1))
}
