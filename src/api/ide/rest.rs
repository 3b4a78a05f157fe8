//! The service as JSON over HTTP, in the form that grpc-gateway gives it.

use std::convert::Infallible;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures::StreamExt;
use http::{StatusCode, header};
use prost_reflect::{DeserializeOptions, DynamicMessage, MethodDescriptor};
use serde_json::{Value, json};
use tonic::{Code, Status};

use super::schema::{Version, to_full_json};
use super::service::{MOST_REQUEST_BYTES, Service};

/// The verb, the path under the version, the method, and the field that the body stands for.
const ROUTES: [(&str, &str, &str, Option<&str>); 9] = [
    ("GET", "state", "GetState", None),
    ("GET", "events", "Events", None),
    ("GET", "event_log", "EventLog", None),
    ("GET", "applicationLogs", "ApplicationLogs", None),
    ("POST", "execute", "Execute", Some("intent")),
    ("PUT", "build/auto_execute", "AutoBuild", Some("state")),
    ("PUT", "sync/auto_execute", "AutoSync", Some("state")),
    ("PUT", "deploy/auto_execute", "AutoDeploy", Some("state")),
    ("POST", "events/handle", "Handle", None),
];

pub fn routes(service: Service) -> Router {
    let serve = async |State(service): State<Service>, request: Request| {
        answer(service, request).await.unwrap_or_else(refusal)
    };
    Router::new().fallback(serve).with_state(service)
}

async fn answer(service: Service, request: Request) -> Result<Response, Status> {
    let (version, method, field) = find(request.method().as_str(), request.uri().path())?;
    let invalid = |error: &dyn std::error::Error| Status::invalid_argument(error.to_string());
    let body = to_bytes(request.into_body(), MOST_REQUEST_BYTES).await;
    let body = body.map_err(|error| invalid(&error))?;
    let fields: Value = match body.trim_ascii() {
        [] => json!({}),
        text => serde_json::from_slice(text).map_err(|error| invalid(&error))?,
    };
    let fields = match field {
        Some(name) => json!({name: fields}),
        None => fields,
    };
    let lenient = DeserializeOptions::new().deny_unknown_fields(false);
    let message = DynamicMessage::deserialize_with_options(method.input(), fields, &lenient)
        .map_err(|error| invalid(&error))?;
    let (output, is_stream) = (method.output(), method.is_server_streaming());
    let answer = service.call(version, &method, message).await?;
    let lines = answer.map(move |encoded| {
        let message = DynamicMessage::decode(output.clone(), encoded);
        let json = message.map(|it| to_full_json(&it)).unwrap_or_default();
        Ok::<_, Infallible>(match is_stream {
            true => format!("{}\n", json!({"result": json})),
            false => json.to_string(),
        })
    });
    let headers = [(header::CONTENT_TYPE, "application/json")];
    Ok((headers, Body::from_stream(lines)).into_response())
}

type Route = (Version, MethodDescriptor, Option<&'static str>);

fn find(verb: &str, path: &str) -> Result<Route, Status> {
    for version in Version::ALL {
        let rest = path.strip_prefix(version.pick("/v1/", "/v2/"));
        let Some((wanted, _, name, field)) = ROUTES.into_iter().find(|it| Some(it.1) == rest)
        else {
            continue;
        };
        match version.service().methods().find(|it| it.name() == name) {
            Some(method) if verb == wanted => return Ok((version, method, field)),
            Some(_) => return Err(Status::unimplemented(format!("{path} takes {wanted}"))),
            None => {}
        }
    }
    Err(Status::not_found(format!("there is nothing at {path}")))
}

fn refusal(status: Status) -> Response {
    let code = match status.code() {
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::AlreadyExists => StatusCode::CONFLICT,
        Code::Unimplemented => StatusCode::NOT_IMPLEMENTED,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::BAD_REQUEST,
    };
    let body = json!({"code": status.code() as i32, "message": status.message(), "details": []});
    (code, Json(body)).into_response()
}
