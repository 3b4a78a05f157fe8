//! The flags of `inspect build-env add` and `modify`. Each is written to the field of its name.

use serde::Serialize;
use serde_json::Value;

const HEADING: &str = "Fields to write";

#[derive(clap::Subcommand)]
#[command(rename_all = "camelCase")]
pub enum Builder {
    /// Write `build.local`
    Local(Local),
    /// Write `build.googleCloudBuild`
    GoogleCloudBuild(Cloud),
    /// Write `build.cluster`
    Cluster(Cluster),
}

#[derive(clap::Subcommand)]
#[command(rename_all = "camelCase")]
pub enum CloudBuilder {
    /// Change `build.googleCloudBuild`
    GoogleCloudBuild {
        #[command(flatten)]
        settings: Cloud,
        /// Fail on a module that builds elsewhere; if false, pass over it
        #[arg(long, default_value_t = true)]
        strict: bool,
    },
}

#[derive(clap::Args, Serialize)]
#[command(rename_all = "camelCase", next_help_heading = HEADING)]
#[serde(rename_all = "camelCase")]
pub struct Local {
    #[arg(long)]
    push: Option<bool>,
    #[arg(long)]
    try_import_missing: Option<bool>,
    #[arg(long = "useDockerCLI")]
    #[serde(rename = "useDockerCLI")]
    use_docker_cli: Option<bool>,
    #[arg(long)]
    use_buildkit: Option<bool>,
    #[arg(long)]
    concurrency: Option<i64>,
}

#[derive(clap::Args, Serialize)]
#[command(rename_all = "camelCase", next_help_heading = HEADING)]
#[serde(rename_all = "camelCase")]
pub struct Cloud {
    #[arg(long)]
    project_id: Option<String>,
    #[arg(long)]
    disk_size_gb: Option<i64>,
    #[arg(long)]
    machine_type: Option<String>,
    #[arg(long)]
    timeout: Option<String>,
    #[arg(long)]
    logging: Option<String>,
    #[arg(long)]
    log_streaming_option: Option<String>,
    #[arg(long)]
    concurrency: Option<i64>,
    #[arg(long)]
    worker_pool: Option<String>,
}

#[derive(clap::Args, Serialize)]
#[command(rename_all = "camelCase", next_help_heading = HEADING)]
#[serde(rename_all = "camelCase")]
pub struct Cluster {
    #[arg(long)]
    pull_secret_path: Option<String>,
    #[arg(long)]
    pull_secret_name: Option<String>,
    #[arg(long)]
    pull_secret_mount_path: Option<String>,
    #[arg(long)]
    namespace: Option<String>,
    #[arg(long)]
    timeout: Option<String>,
    #[arg(long)]
    #[serde(rename = "dockerConfig.path")]
    docker_config_path: Option<String>,
    #[arg(long)]
    #[serde(rename = "dockerConfig.secretName")]
    docker_config_secret_name: Option<String>,
    #[arg(long)]
    service_account: Option<String>,
    #[arg(long)]
    run_as_user: Option<i64>,
    #[arg(long)]
    concurrency: Option<i64>,
    #[arg(long)]
    random_pull_secret: Option<bool>,
    #[arg(long)]
    random_docker_config_secret: Option<bool>,
}

impl Builder {
    /// Its key under `build`, and the settings that were given, by dotted path.
    pub fn key_and_settings(&self) -> (&'static str, Value) {
        let (key, settings) = match self {
            Self::Local(flags) => ("local", serde_json::to_value(flags)),
            Self::GoogleCloudBuild(flags) => ("googleCloudBuild", serde_json::to_value(flags)),
            Self::Cluster(flags) => ("cluster", serde_json::to_value(flags)),
        };
        let mut settings = settings.unwrap_or_default();
        if let Some(fields) = settings.as_object_mut() {
            // Clients pass -1 for a number that they leave alone.
            fields.retain(|_, value| !value.is_null() && value.as_i64().is_none_or(|n| n >= 0));
        }
        (key, settings)
    }
}
