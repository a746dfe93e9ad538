"""Reading a VCF and storing it as a dataset, beside `plink2 --vcf` and `bcftools view`. Whole processes.

python -m benchmarks.vcf_import --shapes 20x1000000 2000x50000 --containers vcf vcf.gz bcf
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import WORK, compare, measure
from benchmarks.readers import VCF_PEERS
from benchmarks.ways import Job, python_script
from pipelines.threads import blocks, thread_count

LAYOUTS = {"plain": "GT", "reads": "GT:AD:DP:GQ:PL"}
_GENOTYPES = ("0/0", "0/1", "1/1", "./.")
_SPELLINGS = 2048
_HEADER = """##fileformat=VCFv4.2
##contig=<ID=1>
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Reads per allele">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Reads">
##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="Genotype quality">
##FORMAT=<ID=PL,Number=G,Type=Integer,Description="Likelihoods">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"""


def call_with_reads(genotype: int, random: np.random.Generator) -> str:
    if genotype == 3:
        return "./.:0,0:0:.:0,0,0"
    depth = 1 + random.negative_binomial(4, 0.1)
    alt = random.binomial(depth, (0.005, 0.5, 0.995)[genotype])
    scores = [int(abs(other - genotype) ** 3 * depth * random.uniform(2, 6)) for other in range(3)]
    quality = min(99, sorted(scores)[1])
    return f"{_GENOTYPES[genotype]}:{depth - alt},{alt}:{depth}:{quality}:{','.join(map(str, scores))}"


def write_vcf(path: Path, n_samples: int, n_variants: int, layout: str) -> None:
    random = np.random.default_rng(0)
    spellings = np.array(
        [
            [text if layout == "plain" else call_with_reads(genotype, random) for _ in range(_SPELLINGS)]
            for genotype, text in enumerate(_GENOTYPES)
        ],
        object,
    )
    with path.open("w") as file:
        file.write(_HEADER + "\t".join(f"s{index}" for index in range(n_samples)) + "\n")
        for block in blocks(n_variants, max(1, 10**6 // n_samples)):
            shape = block.stop - block.start, n_samples
            genotypes = random.binomial(2, random.beta(0.5, 2, (shape[0], 1)), shape)
            genotypes[random.random(shape) < 0.01] = 3
            rows = spellings[genotypes, random.integers(_SPELLINGS, size=shape)].tolist()
            file.writelines(
                f"1\t{100 * number}\trs{number}\tA\tG\t.\tPASS\t.\t{LAYOUTS[layout]}\t" + "\t".join(calls) + "\n"
                for number, calls in enumerate(rows, block.start + 1)
            )


def variant_file(n_samples: int, n_variants: int, layout: str, container: str) -> Path:
    """Written once and kept."""
    path = WORK / "vcf" / f"{layout}-{n_samples}x{n_variants}.{container}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(path.name + "-draft")
        if container == "vcf":
            write_vcf(draft, n_samples, n_variants, layout)
        else:
            source, kind = variant_file(n_samples, n_variants, layout, "vcf"), "-Ob" if container == "bcf" else "-Oz"
            subprocess.run(
                ["bcftools", "view", kind, "--threads", str(thread_count()), "-o", draft, source], check=True
            )
        draft.rename(path)
    return path


def run(path: Path, repeats: int) -> None:
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        ours = python_script(Job("association", data=path, only_reading=True), Path(folder, "dataset"))
        measure(ours)  # compiles the kernels and brings the file into the page cache
        peers = {name: measure(command(path, Path(folder)), repeats=repeats) for name, command in VCF_PEERS.items()}
        result = measure(ours, repeats=repeats)
    compare(f"{path.name}, {path.stat().st_size / 1e6:,.0f} MB", peers, {"genorisk": result})
    print(", ".join(f"{peer.seconds / result.seconds:.3g}x the speed of {name}" for name, peer in peers.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=["20x2000000", "2000x40000"], metavar="SAMPLESxVARIANTS")
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=list(LAYOUTS))
    parser.add_argument("--containers", nargs="+", choices=["vcf", "vcf.gz", "bcf"], default=["vcf", "vcf.gz"])
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    for shape in arguments.shapes:
        n_samples, n_variants = map(int, shape.split("x"))
        for layout in arguments.layouts:
            for container in arguments.containers:
                run(variant_file(n_samples, n_variants, layout, container), arguments.repeats)


if __name__ == "__main__":
    main()
