import shutil
import socket

import httpx
import pytest


def parts(files):
    return [("files", (path.name, path.read_bytes())) for path in files]


def test_an_upload_is_summarised_listed_and_deleted_with_its_files(service, cohort_files, refused):
    created = service.http.post("/datasets", files=parts(cohort_files), data={"name": "Étude 1", "min_gq": ""})
    assert created.status_code == 201
    dataset = created.json()
    assert (dataset["name"], dataset["samples"], dataset["features"]) == ("Étude 1", 601, 1500)
    assert "ancestry" in dataset["columns"]
    assert service.http.get(service.url + created.headers["location"]).json() == dataset
    assert service.http.get("/datasets", params={"limit": 1}).json() == [dataset]

    assert service.http.delete(f"/datasets/{dataset['id']}").status_code == 204
    refused(service.http.get(f"/datasets/{dataset['id']}"), 404, "no dataset")
    assert not (service.home / "datasets" / dataset["id"]).exists()


def test_form_fields_are_read_options(service):
    vcf = (
        "##fileformat=VCFv4.2\n##contig=<ID=1>\n"
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tA\tB\n"
        "1\t10\tsnv\tA\tG\t.\tPASS\t.\tGT\t0/1\t1/1\n1\t20\tindel\tA\tAT\t.\tPASS\t.\tGT\t0/0\t0/1\n"
    )
    for fields, features in (({}, 2), ({"snvs_only": "true"}, 1)):
        answer = service.call("POST", "/datasets", files={"files": ("calls.vcf", vcf)}, data=fields)
        assert answer.json()["features"] == features


def test_folders_in_file_names_are_dropped(service, cohort_files):
    folders = ("../../", "/tmp/", "C:\\Users\\me\\")
    files = [
        ("files", (folder + path.name, path.read_bytes())) for folder, path in zip(folders, cohort_files, strict=False)
    ]
    assert service.call("POST", "/datasets", files=files).json()["files"] == ["cohort.bed", "cohort.bim", "cohort.fam"]
    assert not list(service.home.glob("*/cohort.bed"))


def test_a_damaged_file_is_named_and_leaves_nothing(service, cohort_files, refused):
    before = service.http.get("/datasets").json()
    files = parts(cohort_files)
    files[0] = ("files", ("cohort.bed", files[0][1][1][:-7]))
    answer = service.http.post("/datasets", files=files)
    refused(answer, 422, "cohort.bed")
    assert str(service.home) not in answer.text
    assert service.http.get("/datasets").json() == before
    assert not list((service.home / "genorisk-scratch").rglob("cohort.*"))


@pytest.mark.parametrize(
    ("request_options", "status", "cause"),
    [
        ({"files": [("files", ("a.csv", "x")), ("files", ("b/a.csv", "y"))]}, 422, "Two files"),
        ({"files": {"files": ("..", "x")}}, 422, "file name"),
        ({"files": {"files": ("x" * 300, "x")}}, 422, "file name"),
        ({"files": {"files": (None, "cohort.bed")}}, 422, "files=@FILE"),
        ({"files": {"name": (None, "mine")}}, 422, "no file"),
        ({"files": {"files": ("a.csv", "x")}, "data": {"colour": "red"}}, 422, "colour"),
        ({"files": {"files": ("a.csv", "x")}, "data": {"min_gq": "-1"}}, 422, "min_gq"),
        ({"content": b"x", "headers": {"content-type": "multipart/form-data"}}, 422, "boundary"),
        (
            {"content": b"--b\r\nno header\r\n", "headers": {"content-type": "multipart/form-data; boundary=b"}},
            422,
            "malformed",
        ),
        (
            {
                "content": b'--b\r\nContent-Disposition: form-data; name="files"; filename="a.csv"\r\n\r\nid,x',
                "headers": {"content-type": "multipart/form-data; boundary=b"},
            },
            422,
            "cut off",
        ),
        ({"content": b"id,x\n"}, 415, "multipart/form-data"),
    ],
)
def test_a_malformed_upload_names_its_cause(service, refused, request_options, status, cause):
    refused(service.http.post("/datasets", **request_options), status, cause)


def test_an_upload_past_the_limit_is_refused_before_it_is_sent(service):
    url = httpx.URL(service.url)
    with socket.create_connection((url.host, url.port), timeout=30) as connection:
        connection.sendall(
            b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nConnection: close\r\n"
            b"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 1000000000000\r\n\r\n"
        )
        answer = connection.makefile("rb").read()
    assert answer.startswith(b"HTTP/1.1 413")
    assert b"536,870,912 bytes" in answer


def test_an_upload_of_unknown_length_streams_in_constant_memory_up_to_the_limit(service, refused):
    resident = []

    def body():
        yield b'--b\r\nContent-Disposition: form-data; name="files"; filename="big.bed"\r\n\r\n'
        for _ in range(65):
            resident.append(service.process.memory_info().rss)
            yield bytes(2**23)

    answer = service.http.post("/datasets", content=body(), headers={"content-type": "multipart/form-data; boundary=b"})
    refused(answer, 413, "GENORISK_MAX_UPLOAD_BYTES")
    assert max(resident) - resident[0] < 2**26
    assert not list(service.home.rglob("big.bed"))


def test_a_dataset_from_a_path_does_not_depend_on_its_files(service, data_root, cohort_files):
    (data_root / "study").mkdir()
    for path in cohort_files:
        shutil.copy(path, data_root / "study")
    request = {"path": "study/cohort", "phenotypes": str(data_root / "study" / cohort_files[-1].name)}
    dataset = service.call("POST", "/datasets", json=request).json()
    assert dataset["samples"] == 601 and "ancestry" in dataset["columns"]
    shutil.rmtree(data_root / "study")
    assert service.follow(service.submit(kind="association", dataset=dataset["id"]))["state"] == "succeeded"


def test_paths_stay_under_the_root(service, data_root, cohort_files, refused):
    outside = cohort_files[0]
    (data_root / "elsewhere").symlink_to(outside.parent)
    for path in cohort_files[:3]:
        (data_root / f"linked{path.suffix}").symlink_to(path)
    for path in (
        str(outside),
        f"../{outside.parent.name}/cohort",
        "elsewhere/cohort",
        "linked",
        "linked.bed",
        ".",
        "..",
    ):
        refused(service.http.post("/datasets", json={"path": path}), 403, "data root")
    for path in ("absent", "absent/too", "a\0b", "x" * 5000):
        refused(service.http.post("/datasets", json={"path": path}), 422)


def test_parts_that_name_their_roles_must_all_do_so(service, refused):
    data, first, second = (("data", ("g.csv", "x")), ("phenotypes", ("a.csv", "x")), ("phenotypes", ("b.csv", "x")))
    refused(service.http.post("/datasets", files=[data, first, second]), 422, "one 'phenotypes' part")
    refused(service.http.post("/datasets", files=[data, ("files", ("c.csv", "x"))]), 422, "c.csv")
    damaged = service.http.post("/datasets", files=[("data", ("cohort.bed", "x"))])
    refused(damaged, 422, "cohort.bim is missing")
    assert "scratch" not in damaged.text
