//! Settings and the choice of credentials. Nothing here opens a connection.

use std::fs;

use super::*;

const CONFIG: &str = "\u{feff}[default]\r\nregion = eu-west-1\r\n\
    [profile lab] # ours\r\nendpoint_url = http://store.test:9000\r\ns3 =\r\n  addressing_style = virtual\r\n\
    credential_process = outranked\r\n\
    [profile tool]\r\n  credential_process = \"/my tools/sign in\" --pin hunter2\r\n  services = near\r\n\
    aws_access_key_id = outranked\r\naws_secret_access_key = outranked\r\n\
    [services near]\r\ns3 =\r\n\tendpoint_url = http://s3.test\r\nsts =\r\n\tendpoint_url = http://sts.test\r\n\
    [profile pod]\r\nrole_arn = pod\r\nweb_identity_token_file = /token\r\n\
    [profile chained]\r\nrole_arn = other\r\nsource_profile = lab\r\n\
    [profile sso]\r\nsso_session = work\r\n";
const CREDENTIALS: &str = "[lab]\naws_access_key_id = lab\naws_secret_access_key = a/b+c=\n";

fn read(set: &[(&str, &str)]) -> Result<(Settings, Source), Failure> {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join(".aws")).unwrap();
    fs::write(home.path().join(".aws/config"), CONFIG).unwrap();
    fs::write(home.path().join(".aws/credentials"), CREDENTIALS).unwrap();
    fs::write(home.path().join("broken"), "[default]\n\nhunter2\n").unwrap();
    let variables = |name: &str| Some(set.iter().find(|own| own.0 == name)?.1.to_owned());
    let profile = Profile::read(&variables, Some(home.path().into()))?;
    let settings = Settings::new(&variables, &profile)?;
    Source::choose(&variables, &profile, &settings).map(|source| (settings, source))
}

#[track_caller]
fn assert_says(set: &[(&str, &str)], words: &str) {
    let text = read(set).map_or_else(
        |failure| failure.to_string(),
        |(_, source)| source.to_string(),
    );
    assert!(text.contains(words) && !text.contains("hunter2"), "{text}");
}

fn url(settings: &Settings, bucket: &str) -> String {
    settings
        .bucket(bucket, &settings.region)
        .unwrap()
        .base_url()
        .to_string()
}

#[test]
fn amazons_endpoints_follow_the_region() {
    let (settings, _) = read(&[]).unwrap();
    assert_eq!(url(&settings, "b"), "https://b.s3.eu-west-1.amazonaws.com/");
    assert_eq!(
        url(&settings, "a.b"),
        "https://s3.eu-west-1.amazonaws.com/a.b/"
    );
    assert_eq!(
        settings.sts().unwrap().as_str(),
        "https://sts.eu-west-1.amazonaws.com/"
    );
    let moved = settings.bucket("b", "cn-north-1").unwrap();
    assert_eq!(
        moved.base_url().as_str(),
        "https://b.s3.cn-north-1.amazonaws.com.cn/"
    );
}

#[test]
fn a_profile_draws_on_both_files_and_variables_outrank_it() {
    let (settings, source) = read(&[("AWS_PROFILE", "lab")]).unwrap();
    assert_eq!(url(&settings, "b"), "http://b.store.test:9000/");
    assert!(matches!(source, Source::Keys { keys, .. } if keys.secret() == "a/b+c="));

    let (settings, _) = read(&[("AWS_PROFILE", "tool")]).unwrap();
    assert_eq!(url(&settings, "b"), "http://s3.test/b/");
    assert_eq!(settings.sts().unwrap().as_str(), "http://sts.test/");

    let (settings, source) = read(&[
        ("AWS_PROFILE", "lab"),
        ("AWS_ACCESS_KEY_ID", "id"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("AWS_SESSION_TOKEN", "token"),
        ("AWS_ENDPOINT_URL_S3", "https://other.test"),
    ])
    .unwrap();
    assert_eq!(url(&settings, "b"), "https://b.other.test/");
    let expected = Credentials::new_with_token("id", "secret", "token");
    assert!(matches!(source, Source::Keys { keys, .. } if keys == expected));
}

#[test]
fn each_source_outranks_those_after_it() {
    let sources: [(&[_], _); 8] = [
        (
            &[
                ("AWS_ACCESS_KEY_ID", "id"),
                ("AWS_SECRET_ACCESS_KEY", "hunter2"),
            ],
            "key in the variables",
        ),
        (
            &[
                ("AWS_WEB_IDENTITY_TOKEN_FILE", "/token"),
                ("AWS_ROLE_ARN", "r"),
            ],
            "the role \"r\"",
        ),
        (&[("AWS_PROFILE", "lab")], "key in the profile \"lab\""),
        (
            &[("AWS_PROFILE", "tool")],
            "credential_process \"/my tools/sign in\"",
        ),
        (
            &[("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "@a.test/hunter2")],
            "from http://169.254.170.2",
        ),
        (
            &[(
                "AWS_CONTAINER_CREDENTIALS_FULL_URI",
                "http://[::1]:81/hunter2",
            )],
            "from http://[::1]:81",
        ),
        (
            &[("AWS_EC2_METADATA_DISABLED", "False")],
            "the instance's role",
        ),
        (
            &[("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://[::1]:81")],
            "none",
        ),
    ];
    for first in 0..sources.len() {
        let set = Vec::from_iter(sources[first..].iter().flat_map(|source| source.0).copied());
        assert_says(&set, sources[first].1);
    }
    assert_says(&[("AWS_PROFILE", "pod")], "the role \"pod\"");
}

#[test]
fn a_containers_token_never_crosses_a_network_in_the_clear() {
    for (url, words) in [
        ("http://169.254.170.23/v1/credentials", "container's role"),
        ("http://[fd00:ec2::23]/v1/credentials", "container's role"),
        ("http://localhost:81", "container's role"),
        ("https://agent.test", "container's role"),
        ("http://agent.test/hunter2", "must be"),
        ("http://localhost.test", "must be"),
        ("ftp://localhost", "must be"),
    ] {
        assert_says(&[("AWS_CONTAINER_CREDENTIALS_FULL_URI", url)], words);
    }
}

#[test]
fn mistakes_are_named() {
    let token = ("AWS_WEB_IDENTITY_TOKEN_FILE", "/token");
    assert_says(&[("AWS_PROFILE", "labs")], "no AWS profile named \"labs\"");
    assert_says(&[("AWS_PROFILE", "sso")], "export-credentials");
    assert_says(&[("AWS_PROFILE", "chained"), token], "export-credentials");
    assert_says(&[("AWS_ACCESS_KEY_ID", "id")], "go together");
    assert_says(&[token], "AWS_ROLE_ARN");
    assert_says(&[("AWS_REGION", "a.test/")], "not a name");
    assert_says(&[("AWS_CONFIG_FILE", "~/broken")], "line 3 is not valid");
}
