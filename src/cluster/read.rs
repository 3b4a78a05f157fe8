//! Gets and lists objects as JSON.

use serde_json::Value;

use super::{ApiError, Cluster, Request, Resource};

const PAGE_SIZE: &str = "500";

/// How much of an object to fetch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Metadata,
    Whole,
}

impl Cluster {
    /// The object, or None if there is none.
    pub async fn get(
        &self,
        resource: &Resource,
        namespace: &str,
        name: &str,
        detail: Detail,
    ) -> Result<Option<Value>, ApiError> {
        let request = Request::get(resource.object_path(namespace, name));
        let request = if detail == Detail::Metadata {
            request.metadata_only()
        } else {
            request
        };
        match self.send(&request).await {
            Ok(reply) => Ok(Some(reply.body)),
            Err(api_error) if api_error.is_not_found() => Ok(None),
            Err(api_error) => Err(api_error),
        }
    }

    /// Lists the objects that match `labels` a page at a time, and maps each with `keep`. An empty
    /// `namespace` means all of them.
    pub async fn list<T>(
        &self,
        resource: &Resource,
        namespace: &str,
        labels: &str,
        detail: Detail,
        keep: impl Fn(Value) -> T,
    ) -> Result<Vec<T>, ApiError> {
        let mut whole = Request::get(resource.path(namespace)).query("labelSelector", labels);
        if detail == Detail::Metadata {
            whole = whole.metadata_only().for_list();
        }
        let first = whole.clone().query("limit", PAGE_SIZE);
        let (mut request, mut items, mut may_restart) = (first.clone(), Vec::new(), true);
        loop {
            let mut page = match self.send(&request).await {
                Ok(reply) => reply.body,
                Err(api_error) if api_error.is_not_found() => return Ok(items),
                // The snapshot that the pages came from has been compacted away. A list with no pages cannot expire.
                Err(api_error) if api_error.code == 410 && may_restart => {
                    (request, items, may_restart) = (whole.clone(), Vec::new(), false);
                    continue;
                }
                Err(api_error) => return Err(api_error),
            };
            if let Some(Value::Array(found)) = page.get_mut("items").map(Value::take) {
                items.extend(found.into_iter().map(&keep));
            }
            match page["metadata"]["continue"].as_str() {
                None | Some("") => return Ok(items),
                Some(token) => request = first.clone().query("continue", token),
            }
        }
    }
}
