//! Objects in memory, for a mock that must keep what it is sent.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Mutex;

use super::mock::{Request, reply};

/// It has no conditional put and no ranges, and lists only as S3 does.
#[derive(Default)]
pub struct Objects(Mutex<BTreeMap<String, Vec<u8>>>);

impl Objects {
    /// As [`answer`](Self::answer), but with tags, and with conditions on a put.
    pub fn answer_conditionally(&self, request: &Request) -> Vec<u8> {
        let mut objects = self.0.lock().unwrap();
        let held = objects.get(request.path());
        let tag = held.map(|own| {
            format!(
                "\"{:x}\"",
                BuildHasherDefault::<DefaultHasher>::new().hash_one(own)
            )
        });
        let holds = match [request.header("if-match"), request.header("if-none-match")] {
            [Some(wanted), _] => tag.as_deref() == Some(wanted),
            [_, Some(_)] => held.is_none(),
            _ => true,
        };
        match (request.method(), held.zip(tag)) {
            _ if !holds => aws_error(412, "PreconditionFailed", ""),
            ("PUT", _) => {
                objects.insert(request.path().into(), request.body.clone());
                reply(200, &[], "")
            }
            (_, Some((object, tag))) => reply(200, &[&format!("etag: {tag}")], object),
            _ => aws_error(404, "NoSuchKey", ""),
        }
    }

    pub fn answer(&self, request: &Request) -> Vec<u8> {
        let mut objects = self.0.lock().unwrap();
        if request.method() == "PUT" {
            objects.insert(request.path().into(), request.body.clone());
            return reply(200, &[], "");
        }
        if request.field("list-type").is_some() {
            let item = |path| format!("<Contents><Key>{path}</Key></Contents>");
            let items: String = objects.keys().map(item).collect();
            return reply(
                200,
                &[],
                format!("<ListBucketResult>{items}</ListBucketResult>"),
            );
        }
        match objects.get(request.path()) {
            Some(object) => reply(200, &[], object),
            None => aws_error(404, "NoSuchKey", ""),
        }
    }
}

pub fn aws_error(status: u16, code: &str, rest: &str) -> Vec<u8> {
    reply(
        status,
        &[],
        format!("<Error><Code>{code}</Code>{rest}</Error>"),
    )
}
