//! Turns credentials that run out into fixed ones with an expiry time.
//!
//! `kube` would run an exec plugin three times for each client, and never again after a 401.

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

use crate::error::{Error, Result};

/// Projected tokens rotate, so their file is read again this often.
const TOKEN_FILE_LIFE: SignedDuration = SignedDuration::from_mins(1);

pub fn can_be_renewed(user: &AuthInfo) -> bool {
    user.token_file.is_some()
        || user.client_certificate.is_some()
        || (user.exec.is_some() && !has_its_own(user))
}

/// kubectl does not run the plugin of a user who has other credentials.
fn has_its_own(user: &AuthInfo) -> bool {
    user.token.is_some()
        || user.username.is_some()
        || user.client_certificate.is_some()
        || user.client_certificate_data.is_some()
}

/// Replaces a token file or plugin by what it gives now. Blocks while a plugin runs.
pub fn fix(user: &mut AuthInfo) -> Result<Option<Timestamp>> {
    let plugin = user.exec.take();
    if let Some(file) = user.token_file.take() {
        match crate::text::read(file.as_ref()) {
            Ok(token) => user.token = Some(token.trim().into()),
            Err(error) if user.token.is_none() => {
                return Err(error.about("the kubeconfig's `tokenFile`"));
            }
            Err(_) => {}
        }
        return Ok(Timestamp::now().checked_add(TOKEN_FILE_LIFE).ok());
    }
    let Some(plugin) = plugin.filter(|_| !has_its_own(user)) else {
        return Ok(None);
    };
    let issued = run(&plugin)?;
    user.token = issued
        .token
        .filter(|token| !token.is_empty())
        .map(Into::into);
    if let Some((certificate, key)) = issued.client_certificate_data.zip(issued.client_key_data) {
        user.client_certificate_data = Some(BASE64.encode(certificate));
        user.client_key_data = Some(BASE64.encode(key).into());
    }
    Ok(issued
        .expiration_timestamp
        .and_then(|time| time.parse().ok()))
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Issued,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Issued {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

fn run(plugin: &ExecConfig) -> Result<Issued> {
    let name = plugin.command.as_deref().unwrap_or_default();
    let failure = |cause: String| {
        Error::new(format!(
            "the kubeconfig's credential plugin `{name}` {cause}"
        ))
    };
    let interactive =
        plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    if !interactive && plugin.interactive_mode == Some(ExecInteractiveMode::Always) {
        return Err(failure("needs a terminal".into())
            .hint("run devloop in a terminal, or use another user"));
    }
    let mut spec = json!({"interactive": interactive});
    if let Some(cluster) = &plugin.cluster {
        spec["cluster"] = json!(cluster);
    }
    let info = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let variables = plugin
        .env
        .iter()
        .flatten()
        .filter_map(|pair| pair.get("name").zip(pair.get("value")));
    // The plugin may ask for a password or show a login link, also through /dev/tty.
    let _terminal = crate::platform::TerminalLoan::begin();
    // `which` also finds the .cmd files that cloud tools install on Windows.
    let output = Command::new(which::which(name).unwrap_or_else(|_| name.into()))
        .args(plugin.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(if interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        })
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| {
            let hint = plugin
                .install_hint
                .as_deref()
                .unwrap_or("install it, or add its folder to PATH");
            failure(format!("cannot be run: {error}")).hint(hint.trim())
        })?;
    if !output.status.success() {
        return Err(
            failure(format!("failed ({})", output.status)).hint("log in to the cluster again")
        );
    }
    // The parser's message could quote the token.
    serde_yaml::from_slice::<ExecCredential>(&output.stdout)
        .ok()
        .map(|credential| credential.status)
        .filter(|issued| issued.token.is_some() || issued.client_key_data.is_some())
        .ok_or_else(|| {
            failure("did not print an ExecCredential with a token or a certificate".into())
        })
}
