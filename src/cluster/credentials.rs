//! Turns credentials that run out into fixed ones with an expiry time.
//!
//! `kube` would run an exec plugin three times for each client, and never again after a 401.

use std::io::{self, IsTerminal};
use std::process::Stdio;
use std::sync::Mutex;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;

use crate::error::{Error, Result};
use crate::mutex::lock;
use crate::program;

/// Projected tokens rotate, so their file is read again this often.
const TOKEN_FILE_LIFE: SignedDuration = SignedDuration::from_mins(1);

/// The process ids of the plugins that are running.
static PLUGINS: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// For a command that has given up on a login. A plugin would stay, and keep its terminal or pipe.
pub fn end_credential_plugins() {
    for id in lock(&PLUGINS).drain(..) {
        crate::platform::end_process(id);
    }
}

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
pub fn fix(config: &mut kube::Config) -> Result<Option<Timestamp>> {
    let user = &mut config.auth_info;
    let expires = match (user.token_file.take(), user.exec.take()) {
        (Some(file), _) => use_token_file(user, &file)?,
        (None, Some(plugin)) if !has_its_own(user) => {
            use_issued(user, run(&plugin, config.disable_compression)?)
        }
        _ => None,
    };
    if user.username.is_some() {
        user.password.get_or_insert_default();
    }
    if let Some(token) = &mut user.token {
        *token = token.expose_secret().trim().into();
        // `kube` would panic.
        if http::HeaderValue::from_str(token.expose_secret()).is_err() {
            return Err(Error::new(
                "the token of the kubeconfig's user holds a line break, or a character that is not ASCII",
            ));
        }
    }
    Ok(expires)
}

fn use_token_file(user: &mut AuthInfo, file: &str) -> Result<Option<Timestamp>> {
    let token = crate::text::read(file.as_ref()).and_then(|token| match token.trim() {
        "" => Err(Error::new(format!("{file} is empty"))),
        token => Ok(token.into()),
    });
    match token {
        Ok(token) => user.token = Some(token),
        Err(error) if user.token.is_none() => {
            return Err(error.about("the kubeconfig's `tokenFile`"));
        }
        Err(_) => {}
    }
    Ok(Timestamp::now().checked_add(TOKEN_FILE_LIFE).ok())
}

fn use_issued(user: &mut AuthInfo, issued: Issued) -> Option<Timestamp> {
    let given = |field: Option<String>| field.filter(|text| !text.is_empty());
    user.token = given(issued.token).map(Into::into);
    user.client_certificate_data =
        given(issued.client_certificate_data).map(|pem| BASE64.encode(pem));
    user.client_key_data = given(issued.client_key_data).map(|pem| BASE64.encode(pem).into());
    let expires = issued.expiration_timestamp.and_then(|it| it.parse().ok());
    // A plugin written in Go may print the year 1 for no expiry.
    expires.filter(|time| *time >= Timestamp::UNIX_EPOCH)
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

fn run(plugin: &ExecConfig, disables_compression: bool) -> Result<Issued> {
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
        if disables_compression {
            spec["cluster"]["disable-compression"] = json!(true);
        }
    }
    let info = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let variables = plugin
        .env
        .iter()
        .flatten()
        .filter_map(|pair| Some((pair.get("name")?, pair.get("value").map_or("", |it| it))));
    // The plugin may ask for a password or show a login link, also through /dev/tty.
    let _terminal = crate::platform::TerminalLoan::begin();
    let output = program::command(name)
        .args(plugin.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(if interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        })
        .stderr(Stdio::inherit())
        .stdout(Stdio::piped())
        .spawn()
        .and_then(|child| {
            let id = child.id();
            lock(&PLUGINS).push(id);
            let output = child.wait_with_output();
            lock(&PLUGINS).retain(|other| *other != id);
            output
        })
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
    // A YAML parser refuses some JSON, such as that with tabs.
    let printed = serde_json::from_slice::<ExecCredential>(&output.stdout).ok();
    printed
        .or_else(|| serde_yaml::from_slice(&output.stdout).ok())
        .map(|credential| credential.status)
        .filter(|issued| {
            let mut fields = [&issued.token, &issued.client_key_data]
                .into_iter()
                .flatten();
            fields.any(|field| !field.is_empty())
        })
        .ok_or_else(|| {
            failure("did not print an ExecCredential with a token or a certificate".into())
        })
}
