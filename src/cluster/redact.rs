//! Keeps a Secret's values out of what an admission webhook or policy says about it.
//!
//! Admission sees the stored Secret as well as the one that was sent, also for a deletion. So the
//! stored one is read, which costs a request only after such a denial.

use super::{ApiError, Cluster, Request};
use crate::manifest::Secrets;

impl Cluster {
    pub(super) async fn without_secrets(&self, request: &Request, mut error: ApiError) -> ApiError {
        let path = request.uri.split('?').next().unwrap_or_default();
        let steps: Vec<_> = path.split('/').collect();
        let (["", "api", "v1", "namespaces", _, "secrets", name @ ..], Some(start)) =
            (&steps[..], error.start_of_denial())
        else {
            return error;
        };
        let mut secrets = Secrets::default();
        secrets.add_object(&serde_json::from_slice(&request.body).unwrap_or_default());
        if !name.is_empty()
            && let Ok(stored) = self.send_once(&Request::get(path.into())).await
        {
            secrets.add_object(&stored.body);
        }
        let denial = error.message.split_off(start);
        error.message += &secrets.hide(&denial);
        error
    }
}
