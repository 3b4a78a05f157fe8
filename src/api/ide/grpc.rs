//! The service over gRPC.

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use bytes::{Buf, BufMut, Bytes};
use futures::StreamExt;
use prost_reflect::{DynamicMessage, MethodDescriptor};
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::server::Grpc;
use tower::service_fn;

use super::schema::Version;
use super::service::{MOST_REQUEST_BYTES, Service};

pub fn routes(service: Service) -> Router {
    Router::new().fallback(serve).with_state(service)
}

fn find(path: &str) -> Option<(Version, MethodDescriptor)> {
    let (service, method) = path.strip_prefix('/')?.split_once('/')?;
    let mut versions = Version::ALL.into_iter();
    let version = versions.find(|it| it.service().full_name() == service)?;
    let found = version.service().methods().find(|it| it.name() == method)?;
    Some((version, found))
}

async fn serve(State(service): State<Service>, request: Request) -> Response {
    let Some((version, method)) = find(request.uri().path()) else {
        let text = format!("there is no method {}", request.uri().path());
        return Status::unimplemented(text).into_http();
    };
    let is_client_streaming = method.is_client_streaming();
    let answer = move |message: Bytes| {
        let (service, method) = (service.clone(), method.clone());
        async move {
            let message = DynamicMessage::decode(method.input(), message)
                .map_err(|error| Status::invalid_argument(error.to_string()))?;
            let answer = service.call(version, &method, message).await?;
            Ok::<_, Status>(tonic::Response::new(answer.map(Ok::<_, Status>)))
        }
    };
    let mut grpc = Grpc::new(Encoded).max_decoding_message_size(MOST_REQUEST_BYTES);
    if is_client_streaming {
        let ignoring = service_fn(move |_: tonic::Request<_>| answer(Bytes::new()));
        return grpc.streaming(ignoring, request).await.into_response();
    }
    // On the wire, a single answer is a stream of one.
    let reading = service_fn(move |request: tonic::Request<Bytes>| answer(request.into_inner()));
    let response = grpc.server_streaming(reading, request).await;
    response.into_response()
}

/// Passes messages on as they are, since the history keeps them encoded.
#[derive(Clone, Copy)]
struct Encoded;

impl Codec for Encoded {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(message);
        Ok(())
    }
}

impl Decoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
