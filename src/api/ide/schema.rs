//! The API's messages. The `.proto` files are compiled at first use, so no code is generated.

use std::sync::LazyLock;

use prost_reflect::{
    DescriptorPool, DynamicMessage, MessageDescriptor, ReflectMessage, SerializeOptions,
    ServiceDescriptor,
};
use protox::file::{File, FileResolver, GoogleFileResolver};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    V1,
    V2,
}

static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let mut compiler = protox::Compiler::with_file_resolver(Embedded);
    let compiled = compiler.open_files(["v1.proto", "v2.proto"]);
    compiled.expect("the files are valid").descriptor_pool()
});

struct Embedded;

impl FileResolver for Embedded {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let source = match name {
            "shared.proto" => include_str!("proto/shared.proto"),
            "v1.proto" => include_str!("proto/v1.proto"),
            "v2.proto" => include_str!("proto/v2.proto"),
            _ => return GoogleFileResolver::new().open_file(name),
        };
        File::from_source(name, source)
    }
}

impl Version {
    pub const ALL: [Self; 2] = [Self::V1, Self::V2];

    pub fn pick<T>(self, v1: T, v2: T) -> T {
        match self {
            Self::V1 => v1,
            Self::V2 => v2,
        }
    }

    pub fn service(self) -> ServiceDescriptor {
        let name = self.pick("proto.SkaffoldService", "proto.v2.SkaffoldV2Service");
        POOL.get_service_by_name(name).expect("it is declared")
    }

    /// One item of an event stream.
    pub fn event(self, fields: Value) -> DynamicMessage {
        build(self.pick("proto.Entry", "proto.v2.Event"), fields)
    }

    pub fn state(self, fields: Value) -> DynamicMessage {
        build(self.pick("proto.State", "proto.v2.State"), fields)
    }
}

/// A field that does not fit is a bug in devloop, which must not end a user's deploy.
fn build(name: &str, fields: Value) -> DynamicMessage {
    let descriptor = POOL.get_message_by_name(name).expect("it is declared");
    DynamicMessage::deserialize(descriptor.clone(), fields).unwrap_or_else(|error| {
        debug_assert!(false, "{name}: {error}");
        DynamicMessage::new(descriptor)
    })
}

/// As HTTP clients get it: with the names of the `.proto` file, and with empty fields.
pub fn to_full_json(message: &DynamicMessage) -> Value {
    let options = SerializeOptions::new()
        .use_proto_field_name(true)
        .skip_default_fields(false);
    let json = message.serialize_with_options(serde_json::value::Serializer, &options);
    let mut json = json.unwrap_or_default();
    add_nulls(&mut json, &message.descriptor());
    json
}

/// Go writes null for a message that is not set, unless it is one of several choices.
fn add_nulls(json: &mut Value, descriptor: &MessageDescriptor) {
    let Some(fields) = json.as_object_mut() else {
        return;
    };
    for field in descriptor.fields() {
        let kind = field.kind();
        let Some(inner) = kind.as_message().filter(|_| field.supports_presence()) else {
            continue;
        };
        match fields.get_mut(field.name()) {
            Some(value) => add_nulls(value, inner),
            None if field.containing_oneof().is_some() => {}
            None => drop(fields.insert(field.name().into(), Value::Null)),
        }
    }
}
