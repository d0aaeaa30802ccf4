//! AWS's ways to sign in. Every service is a mock on loopback, named by AWS's own variables.

use std::process::Command;

use serde_json::json;

use crate::fleet::{Fleet, assert_reports, counts, fails};
use crate::servers::faulty::{Fault, faulty};
use crate::servers::mock::{Mock, Request, reply};
use crate::servers::objects::{Objects, aws_error};
use crate::support::{Finish, Runtime};

const TOKEN: &str = "hunter2.a+b/c=";
const ROLE: &str = "arn:aws:iam::123456789012:role/kernels";

/// An S3 that takes only the credentials that the mocks here grant.
struct Cloud {
    fleet: Fleet,
    s3: Mock,
}

impl Cloud {
    fn new(fleet: Fleet) -> Self {
        let objects = Objects::default();
        let s3 = Mock::start(move |request| {
            let is_granted = key_of(request).starts_with("hunter2-id")
                && request.field("X-Amz-Security-Token").as_deref() == Some("hunter2&session");
            match is_granted {
                true => objects.answer(request),
                false => aws_error(403, "AccessDenied", &request.head),
            }
        });
        Self { fleet, s3 }
    }

    fn on(&self, mut command: Command, variables: &[(&str, &str)]) -> Command {
        command
            .env("AWS_ENDPOINT_URL", self.s3.url())
            .env("CLSTASH_LOG", "debug");
        command.envs(variables.iter().copied());
        self.fleet.writing("s3://kernels", command)
    }

    /// Checks that a push, an app and `doctor` all sign in, and show no secret.
    #[track_caller]
    fn assert_signs_in(&self, variables: &[(&str, &str)], source: &str) {
        let node = self.fleet.node();
        let pushed = self
            .on(self.fleet.publisher.clstash("push --json"), variables)
            .run();
        let hit = self
            .on(node.app("2.cl"), variables)
            .run()
            .is("hit")
            .gives(2);
        let doctor = self.on(node.clstash("doctor --json"), variables).attempt();
        assert_reports(&doctor, "ok", &[source, "can be read", "can be written"]);
        assert!(!format!("{pushed:?}{hit:?}{doctor:?}").contains("hunter2"));
        assert_eq!(counts(pushed), [3, 0, 0]);
    }

    /// Checks that `pull` fails and an app compiles, both saying `words` and no secret.
    #[track_caller]
    fn assert_refused(&self, variables: &[(&str, &str)], words: &str) {
        let node = self.fleet.node();
        let pull = fails(&mut self.on(node.clstash("pull"), variables), 1, words);
        let miss = self
            .on(node.app("1.cl"), variables)
            .run()
            .is("miss")
            .because(words)
            .gives(1);
        assert!(
            !format!("{pull:?}{miss:?}").contains("hunter2"),
            "{pull:?}{miss:?}"
        );
    }

    fn file(&self, name: &str, text: &str) -> String {
        self.fleet.publisher.write(name, text).display().to_string()
    }

    /// A config file whose `credential_process` runs `script`.
    #[cfg(unix)]
    fn config_running(&self, script: &str) -> String {
        let script = self.file("my tools/sign in", script);
        self.file(
            "config",
            &format!("[default]\r\ncredential_process = sh \"{script}\" hunter2\r\n"),
        )
    }
}

fn key_of(request: &Request) -> String {
    let scope = request.field("X-Amz-Credential").unwrap_or_default();
    scope.split('/').next().unwrap().to_owned()
}

fn after(seconds: i64) -> String {
    let time = jiff::Timestamp::now().as_second() + seconds;
    jiff::Timestamp::from_second(time).unwrap().to_string()
}

fn grant(token_field: &str, number: usize, seconds: i64) -> String {
    let grant = json!({
        "Version": 1,
        "AccessKeyId": format!("hunter2-id-{number}"),
        "SecretAccessKey": "hunter2-secret",
        token_field: "hunter2&session",
        "Expiration": after(seconds),
    });
    grant.to_string()
}

fn container_agent(seconds: i64) -> Mock {
    Mock::start(move |request| match request.header("authorization") {
        Some(TOKEN) => reply(200, &[], grant("Token", request.number, seconds)),
        _ => reply(403, &[], &request.head),
    })
}

#[test]
fn an_eks_service_account_signs_in_once_for_each_process() {
    let sts = Mock::start(|request| {
        let fields =
            ["Action", "RoleArn", "WebIdentityToken"].map(|name| request.field(name).unwrap());
        if request.method() != "POST" || fields != ["AssumeRoleWithWebIdentity", ROLE, TOKEN] {
            return aws_error(400, "InvalidIdentityToken", &fields[2]);
        }
        let page = format!(
            "<AssumeRoleWithWebIdentityResponse xmlns=\"https://sts.amazonaws.com/doc/2011-06-15/\">\
             <AssumeRoleWithWebIdentityResult><Credentials>\n  <SessionToken>hunter2&amp;session</SessionToken>\
             <SecretAccessKey>hunter2-secret</SecretAccessKey><Expiration>{}</Expiration>\
             <AccessKeyId>hunter2-id</AccessKeyId></Credentials></AssumeRoleWithWebIdentityResult>\
             </AssumeRoleWithWebIdentityResponse>",
            after(3600)
        );
        reply(200, &[], page)
    });
    let cloud = Cloud::new(Fleet::prewarmed().0);
    let (url, file) = (sts.url(), cloud.file("token", &format!("{TOKEN}\r\n")));
    let pod = |file| {
        [
            ("AWS_ENDPOINT_URL_STS", &*url),
            ("AWS_ROLE_ARN", ROLE),
            ("AWS_WEB_IDENTITY_TOKEN_FILE", file),
        ]
    };
    cloud.assert_signs_in(&pod(&file), "the web identity for the role");
    assert_eq!(sts.requests().len(), 3);

    cloud.file("token", "hunter2-expired");
    cloud.assert_refused(&pod(&file), "InvalidIdentityToken");
    cloud.assert_refused(&pod(TOKEN), "the token's file cannot be read");
}

#[test]
fn a_container_signs_in_with_its_token_and_past_any_proxy() {
    let (cloud, agent) = (Cloud::new(Fleet::prewarmed().0), container_agent(3600));
    let url = format!("{}/v1/hunter2", agent.url());
    let container = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*url),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN", "hunter2-outranked"),
        (
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
            &cloud.file("token", TOKEN),
        ),
    ];
    cloud.assert_signs_in(&container, "the container's role");
    cloud.assert_refused(&container[..2], "cannot sign in with the container's role");

    let proxy = faulty(&[Fault::Status(404)]);
    let mut doctor = cloud.on(cloud.fleet.publisher.clstash("doctor"), &container);
    doctor.env("ALL_PROXY", proxy.url()).attempt();
    let targets = Vec::from_iter(
        proxy
            .requests()
            .iter()
            .map(|sent| sent.target().contains("X-Amz")),
    );
    assert_eq!(targets, [true, true]);
}

#[test]
fn credentials_that_run_out_are_replaced_midway() {
    let (cloud, agent) = (Cloud::new(Fleet::prewarmed().0), container_agent(0));
    let container = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*agent.url()),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN", TOKEN),
    ];
    cloud
        .on(cloud.fleet.publisher.clstash("push -j1"), &container)
        .run();
    let keys = Vec::from_iter(cloud.s3.requests().iter().map(key_of));
    assert!(
        keys.len() >= 6 && keys.windows(2).all(|pair| pair[0] != pair[1]),
        "{keys:?}"
    );
}

#[cfg(unix)]
#[test]
fn a_credential_process_signs_in_and_its_output_is_never_shown() {
    let cloud = Cloud::new(Fleet::prewarmed().0);
    let prints = format!("echo '{}'", grant("SessionToken", 0, 3600));
    let config = cloud.config_running(&prints);
    let profile = [("AWS_CONFIG_FILE", &*config)];
    cloud.assert_signs_in(&profile, "the credential_process \"sh\"");
    for (script, words) in [
        (
            &*format!("{prints}; echo hunter2 >&2; exit 3"),
            "exit status: 3",
        ),
        ("echo '{\"Version\": \"hunter2\"}'", "is not JSON with"),
        (
            &prints.replace("\"Version\":1", "\"Version\":2"),
            "Version is not 1",
        ),
    ] {
        cloud.config_running(script);
        cloud.assert_refused(&profile, words);
    }
}

#[cfg(windows)]
#[test]
fn a_credential_process_keeps_its_backslashes() {
    let cloud = Cloud::new(Fleet::prewarmed().0);
    let answer = cloud.file(r"my tools\answer", &grant("SessionToken", 0, 3600));
    let line = format!(r#"credential_process = C:\windows\system32\cmd.exe /c type "{answer}""#);
    let config = cloud.file("config", &format!("[default]\r\n{line}\r\n"));
    cloud.assert_signs_in(&[("AWS_CONFIG_FILE", &config)], "the credential_process");
}

#[test]
fn the_metadata_service_is_asked_only_when_it_is_switched_on() {
    let service = Mock::start(|request| {
        let token = request.header("x-aws-ec2-metadata-token");
        let role = request
            .path()
            .strip_prefix("/latest/meta-data/iam/security-credentials/");
        match (request.method(), token, role) {
            ("PUT", None, None) => reply(200, &[], TOKEN),
            ("GET", Some(TOKEN), Some("")) => reply(200, &[], "nodes\n"),
            ("GET", Some(TOKEN), Some("nodes")) => reply(200, &[], grant("Token", 0, 3600)),
            _ => reply(401, &[], ""),
        }
    });
    let cloud = Cloud::new(Fleet::prewarmed().0);
    let instance = [
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", &*service.url()),
        ("AWS_EC2_METADATA_DISABLED", "false"),
    ];
    cloud.assert_refused(&instance[..1], "no AWS access key");
    assert_eq!(service.requests().len(), 0);
    cloud.assert_signs_in(&instance, "the instance's role");
}

#[test]
fn signing_in_is_part_of_the_deadline() {
    let (cloud, silent) = (
        Cloud::new(Fleet::new(Runtime::Rusticl)),
        faulty(&[Fault::Silent]),
    );
    let misses = |variables: &[(&str, &str)]| {
        let node = cloud.fleet.node();
        let mut app = cloud.on(node.app("1.cl"), variables);
        let run = app.env("CLSTASH_REMOTE_TIMEOUT", "300ms").run();
        run.is("miss")
            .because("cannot sign in")
            .because("in time")
            .gives(1);
    };
    misses(&[("AWS_CONTAINER_CREDENTIALS_FULL_URI", &silent.url())]);
    #[cfg(unix)]
    misses(&[("AWS_CONFIG_FILE", &cloud.config_running("exec sleep 600"))]);
    assert_eq!(cloud.s3.requests().len(), 0);
}
