//! What a tool wrote, read from the proxy's log.

use serde_json::Value;

use crate::support::Request;

pub struct Write {
    /// The object's path in the API.
    pub path: String,
    pub is_delete: bool,
    pub is_hook: bool,
    pub user_agent: String,
}

impl Write {
    /// None for a read, a failure, and a write to Helm's or devloop's own records.
    pub fn of(request: &Request) -> Option<Self> {
        if !request.is_write() || !matches!(request.status(), Some(200..300)) {
            return None;
        }
        // Only Helm's records are sent as Protobuf.
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let metadata = &body["metadata"];
        let mut path = request.path.replace("%3A", ":");
        if request.method == "POST" {
            path = format!("{path}/{}", metadata["name"].as_str()?);
        }
        let name = path.rsplit('/').next()?;
        if name.starts_with("sh.helm.release.") || name.starts_with("devloop-") {
            return None;
        }
        Some(Self {
            path,
            is_delete: request.method == "DELETE",
            is_hook: metadata["annotations"]["helm.sh/hook"].is_string(),
            user_agent: request.user_agent.clone(),
        })
    }
}

/// Such as `configmaps/web` or `apps/v1/deployments/web`.
pub fn short_name(path: &str, namespace: &str) -> String {
    let path = path.replace(&format!("/namespaces/{namespace}/"), "/");
    let path = path.trim_start_matches("/api/v1/");
    path.trim_start_matches("/apis/").to_owned()
}
