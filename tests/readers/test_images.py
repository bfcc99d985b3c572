import nibabel
import numpy as np
import pytest
from nibabel.cifti2 import BrainModelAxis, LabelAxis, SeriesAxis
from nilearn.maskers import NiftiLabelsMasker, NiftiSpheresMasker

import cyclicdask as cd
from cyclicdask.errors import UsageError
from tests.samples import stored

pytestmark = pytest.mark.filterwarnings("ignore:::nilearn")


@pytest.fixture(params=["simulated", "nifti/functional.nii", "nifti/example4d.nii.gz", "nitime/fmri1.nii.gz"])
def bold(request, tmp_path, rng):
    if request.param != "simulated":
        return request.getfixturevalue("data") / "formats" / request.param
    image = nibabel.Nifti1Image(rng.normal(size=(9, 10, 11, 12)), np.diag([-3.0, 3, 3, 1]))
    image.header.set_xyzt_units("mm", "msec")
    image.header.set_zooms((3, 3, 3, 720))
    image.to_filename(tmp_path / "bold.nii.gz")
    return tmp_path / "bold.nii.gz"


def as_float(path):
    image = nibabel.load(path)
    return nibabel.Nifti1Image(image.get_fdata(), image.affine)


@pytest.mark.parametrize("zoom", [1, 0.63, 1.7])
def test_labels_equal_nilearn(bold, zoom, tmp_path, rng):
    image = as_float(bold)
    affine = image.affine @ nibabel.affines.from_matvec(zoom * np.eye(3), [0.0 if zoom == 1 else -0.2137] * 3)
    atlas = nibabel.Nifti1Image(
        rng.choice([0, 2, 5, 40], np.ceil(np.array(image.shape[:3]) / zoom).astype(int)).astype("i2"), affine
    )
    atlas.to_filename(tmp_path / "atlas.nii")
    cd.ingest(tmp_path / "s", bold, atlas=tmp_path / "atlas.nii", tr=2, trust_rate=True)
    scan = stored(tmp_path / "s")
    assert scan["channel"].values.tolist() == ["2", "5", "40"]
    np.testing.assert_allclose(
        scan, NiftiLabelsMasker(atlas, standardize=None).fit_transform(image), rtol=1e-6, atol=1e-9
    )


def test_spheres_equal_nilearn(bold, tmp_path):
    image = as_float(bold)
    centres = nibabel.affines.apply_affine(image.affine, np.outer([0.31, 0.52, 0.7], image.shape[:3]))
    (tmp_path / "spheres.csv").write_text(
        "name,x,y,z\n" + "".join(f"s{i},{x},{y},{z}\n" for i, (x, y, z) in enumerate(centres)) + "far,900,0,0\n"
    )
    cd.ingest(tmp_path / "s", bold, atlas=tmp_path / "spheres.csv", radius=7, tr=2, trust_rate=True)
    scan = stored(tmp_path / "s")
    expected = NiftiSpheresMasker(centres, radius=7, allow_overlap=True, standardize=None).fit_transform(image)
    np.testing.assert_allclose(scan[:, :3], expected, rtol=1e-6, atol=1e-9)
    assert scan.sel(channel="far").isnull().all()


def test_the_header_gives_the_tr_and_a_lookup_table_the_names(bold, tmp_path):
    image = nibabel.load(bold)
    nibabel.Nifti1Image(np.ones(image.shape[:3], "i2"), image.affine).to_filename(tmp_path / "a_dseg.nii.gz")
    (tmp_path / "a_dseg.tsv").write_text("index\tname\n1\tall\n2\tnone\n")
    with pytest.raises(UsageError, match="--atlas"):
        cd.ingest(tmp_path / "s", bold)
    if bold.name == "example4d.nii.gz":
        with pytest.raises(UsageError, match="TR of 2000"):
            cd.ingest(tmp_path / "s", bold, atlas=tmp_path / "a_dseg.nii.gz")
        return
    cd.ingest(tmp_path / "s", bold, atlas=tmp_path / "a_dseg.nii.gz")
    scan = stored(tmp_path / "s")
    assert 1 / scan["rate"] == pytest.approx(
        {"bold.nii.gz": 0.72, "functional.nii": 2, "fmri1.nii.gz": 1.35}[bold.name], rel=1e-12
    )
    assert dict(zip(scan["channel"].values, scan[0].isnull().values, strict=True)) == {"all": False, "none": True}


def label_file(path, labels, places):
    names = {key: (f"area{key}", (0, 0, 0, 1)) for key in range(4)}
    nibabel.Cifti2Image(labels[None].astype("f4"), (LabelAxis(["map"], [names]), places)).to_filename(path)
    return path


def test_dense_cifti_is_matched_by_vertex_not_by_position(tmp_path, rng):
    left, right = (BrainModelAxis.from_surface(np.arange(20), 20, f"cortex_{side}") for side in ("left", "right"))
    voxels = BrainModelAxis.from_mask(np.ones((2, 2, 2)), "thalamus_left", np.eye(4))
    x = rng.normal(size=(15, 43))
    nibabel.Cifti2Image(x, (SeriesAxis(0, 0.8, 15), right + left[5:] + voxels)).to_filename(tmp_path / "a.dtseries.nii")
    atlas = label_file(tmp_path / "a.dlabel.nii", np.repeat([3, 1, 0, 2], [5, 15, 20, 8]), left + right + voxels)
    cd.ingest(tmp_path / "s", tmp_path / "a.dtseries.nii", atlas=atlas)
    scan = stored(tmp_path / "s")
    np.testing.assert_allclose(scan, np.column_stack([x[:, 20:35].mean(axis=1), x[:, 35:].mean(axis=1), [np.nan] * 15]))
    assert scan["rate"] == 1.25


def test_real_cifti(data, tmp_path, rng):
    parcels, dense = (
        nibabel.load(data / "formats/cifti" / name) for name in ("test.ptseries.nii", "sub-MSC01_test.dtseries.nii")
    )
    cd.ingest(tmp_path / "p", parcels.get_filename())
    np.testing.assert_array_equal(stored(tmp_path / "p"), parcels.get_fdata())
    labels = rng.integers(4, size=dense.shape[1])
    cd.ingest(
        tmp_path / "d",
        dense.get_filename(),
        atlas=label_file(tmp_path / "a.dlabel.nii", labels, dense.header.get_axis(1)),
    )
    np.testing.assert_allclose(
        stored(tmp_path / "d").T, [dense.get_fdata()[:, labels == key].mean(axis=1) for key in (1, 2, 3)]
    )


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_a_gzipped_image_is_scaled_and_its_checksum_is_tested(kind, tmp_path, rng):
    image = kind(rng.normal(100, 5, size=(40, 40, 40, 70)), np.eye(4), dtype="i2")
    image.to_filename(path := tmp_path / "a.nii.gz")
    kind(np.ones((40, 40, 40), "i2"), np.eye(4)).to_filename(atlas := tmp_path / "atlas.nii")
    cd.ingest(tmp_path / "s", path, atlas=atlas)
    np.testing.assert_allclose(stored(tmp_path / "s")[:, 0], nibabel.load(path).get_fdata().mean(axis=(0, 1, 2)))
    content = bytearray(path.read_bytes())
    content[-8] ^= 1
    path.write_bytes(content)
    assert "CRC" in cd.ingest(tmp_path / "t", path, atlas=atlas).left_out[str(path)]


def test_other_cifti_files_and_other_meshes_are_refused(tmp_path, rng):
    places, finer = (BrainModelAxis.from_surface(np.arange(20), size, "cortex_left") for size in (20, 40))
    nibabel.Cifti2Image(rng.normal(size=(15, 20)), (SeriesAxis(0, 2, 15), finer)).to_filename(
        tmp_path / "a.dtseries.nii"
    )
    atlas = label_file(tmp_path / "a.dlabel.nii", np.ones(20), places)
    [reason] = cd.ingest(tmp_path / "s", tmp_path / "a.dtseries.nii", atlas=atlas).left_out.values()
    assert "another mesh" in reason
    [reason] = cd.ingest(tmp_path / "s", atlas).left_out.values()
    assert "not a CIFTI time series" in reason
