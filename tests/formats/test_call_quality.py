import numpy as np
import pytest

from pipelines.formats.load import read_dataset
from pipelines.formats.options import ReadOptions
from pipelines.formats.store import open_dataset, save_dataset
from tests.formats.variant_files import record, vcf_text


def written(path, *records):
    path.write_text(vcf_text(*records))
    return path


def counted(quality, measure):
    return {int(value): int(quality.counts(measure)[value]) for value in np.flatnonzero(quality.counts(measure))}


def test_values_are_counted_before_filters_and_survive_joining_and_storing(tmp_path):
    with_info = record("0/1:5:99 0/0:.:12.7 ./.", "GT:DP:GQ").replace("PASS\t.", "PASS\tRAW_MQ=9;MQ=59.5;MQ0=1;QD=3")
    files = [
        written(tmp_path / "1.vcf", with_info, record("0/0 0/1 1/1", pos=200)),
        written(tmp_path / "2.vcf", record("0/1:99:900 1/1:30 0/0:30:5", "GT:GQ:DP", chrom=2)),
    ]
    save_dataset(read_dataset(files, options=ReadOptions(min_gq=20)), tmp_path / "stored")
    quality = open_dataset(tmp_path / "stored").cohort.take_rows(slice(1)).call_quality
    assert counted(quality, "GQ") == {12: 1, 30: 2, 99: 2}
    assert counted(quality, "DP") == {5: 2, 150: 1}
    assert (counted(quality, "MQ"), counted(quality, "QD")) == ({59: 1}, {3: 1})
    assert (quality.filters["min_gq"], quality.filters["min_dp"]) == (20, 0)
    assert quality.share_below("GQ", 20) == 0.2


def test_a_larger_file_is_estimated_from_a_sample(tmp_path):
    qualities = np.random.default_rng(0).integers(100, size=(600, 100))
    records = [
        record(" ".join(f"0/1:{value}" for value in row), "GT:GQ", pos=place) for place, row in enumerate(qualities, 1)
    ]
    quality = read_dataset(written(tmp_path / "large.vcf", *records)).cohort.call_quality
    assert quality.counts("GQ").sum() == pytest.approx(qualities.size, rel=0.06)
    assert quality.share_below("GQ", 20) == pytest.approx(0.2, abs=0.03)


def test_site_qualities_are_counted_beside_bare_genotypes(tmp_path):
    records = [record("0/1 1|1", pos=pos).replace("PASS\t.", f"PASS\tAC=3;MQ={pos};QD=7") for pos in (40, 60)]
    (tmp_path / "a.vcf").write_text(vcf_text(*records).replace("\n", "\r\n\r\n"))
    quality = read_dataset(tmp_path / "a.vcf").cohort.call_quality
    assert np.flatnonzero(quality.counts("MQ")).tolist() == [40, 60] and quality.counts("QD")[7] == 2
