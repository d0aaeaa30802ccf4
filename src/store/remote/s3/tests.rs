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
    [profile keyed]\r\nrole_arn = wanted\r\nsource_profile = keyed\r\n\
    [profile bare]\r\nrole_arn = wanted\r\naws_access_key_id = base\r\naws_secret_access_key = hunter2\r\n\
    [profile run]\r\nrole_arn = wanted\r\ncredential_source = Environment\r\ncredential_process = base\r\n\
    [profile staff]\r\nsso_session = work\r\nsso_role_name = wanted\r\ncredential_process = base\r\n\
    [profile half]\r\ncredential_process = base\r\n\
    [profile sso]\r\nsso_session = work\r\n";
const CREDENTIALS: &str = "[lab]\naws_access_key_id = lab\naws_secret_access_key = a/b+c=\n\
    [keyed]\naws_access_key_id = base\naws_secret_access_key = hunter2\n\
    [half]\naws_access_key_id = wanted\n";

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
fn fips_dual_stack_and_partitions_choose_the_endpoints() {
    let (fips, dual) = (
        ("AWS_USE_FIPS_ENDPOINT", "True"),
        ("AWS_USE_DUALSTACK_ENDPOINT", "true"),
    );
    let named = ("AWS_ENDPOINT_URL", "http://store.test");
    let ignored = ("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true");
    let cases: [(_, &[_], _, _); 11] = [
        (
            "us-east-2",
            &[fips],
            "b.s3-fips.us-east-2.amazonaws.com",
            "sts-fips.us-east-2.amazonaws.com",
        ),
        (
            "us-east-2",
            &[dual],
            "b.s3.dualstack.us-east-2.amazonaws.com",
            "sts.us-east-2.api.aws",
        ),
        (
            "us-east-2",
            &[fips, dual],
            "b.s3-fips.dualstack.us-east-2.amazonaws.com",
            "sts-fips.us-east-2.api.aws",
        ),
        (
            "us-gov-west-1",
            &[fips],
            "b.s3-fips.us-gov-west-1.amazonaws.com",
            "sts.us-gov-west-1.amazonaws.com",
        ),
        (
            "us-iso-east-1",
            &[],
            "b.s3.us-iso-east-1.c2s.ic.gov",
            "sts.us-iso-east-1.c2s.ic.gov",
        ),
        (
            "us-isob-east-1",
            &[],
            "b.s3.us-isob-east-1.sc2s.sgov.gov",
            "sts.us-isob-east-1.sc2s.sgov.gov",
        ),
        (
            "eusc-de-east-1",
            &[],
            "b.s3.eusc-de-east-1.amazonaws.eu",
            "sts.eusc-de-east-1.amazonaws.eu",
        ),
        (
            "us-east-2",
            &[named, ignored],
            "b.s3.us-east-2.amazonaws.com",
            "sts.us-east-2.amazonaws.com",
        ),
        (
            "us-east-2",
            &[named, fips],
            "cannot be combined",
            "cannot be combined",
        ),
        (
            "cn-north-1",
            &[fips],
            "no FIPS endpoint",
            "no FIPS endpoint",
        ),
        (
            "us-iso-east-1",
            &[dual],
            "no dual-stack endpoint",
            "no dual-stack endpoint",
        ),
    ];
    for (region, set, s3, sts) in cases {
        let (settings, _) = read(&[set, &[("AWS_REGION", region)]].concat()).unwrap();
        let bucket = settings
            .bucket("b", region)
            .map(|own| own.base_url().clone());
        for (endpoint, expected) in [(bucket, s3), (settings.sts(), sts)] {
            match endpoint {
                Ok(url) => assert_eq!(url.host_str(), Some(expected)),
                Err(failure) => assert!(failure.to_string().contains(expected), "{failure}"),
            }
        }
    }
    assert_says(&[("AWS_USE_FIPS_ENDPOINT", "yes")], "true or false");
}

#[test]
fn a_profile_never_signs_as_another_identity_than_its_own() {
    let token = ("AWS_WEB_IDENTITY_TOKEN_FILE", "/token");
    for name in ["AWS_PROFILE", "AWS_DEFAULT_PROFILE"] {
        for profile in ["keyed", "bare", "run"] {
            assert_says(&[(name, profile)], "signs in with role_arn");
            assert_says(
                &[(name, profile), token, ("AWS_ROLE_ARN", "pod")],
                "signs in with role_arn",
            );
        }
        assert_says(&[(name, "bare"), token], "the role \"wanted\"");
        assert_says(&[(name, "staff")], "signs in with sso_role_name");
        assert_says(&[(name, "half")], "go together");
    }
    assert_says(&[("AWS_SHARED_CREDENTIALS_FILE", "~/.aws")], ".aws: ");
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
