"""Networks and pictures for the tests of int8 and of the runners."""

import keras
import numpy as np
from keras import layers
from PIL import Image, ImageCms
from sklearn.cluster import KMeans

from kerasssl.networks.stand_ins import stand_in_photos

SIZE = (16, 16)


def pictures(count, size=SIZE):
    """Crops of photos, with their colours shuffled so that they differ from the stand-ins."""
    random = np.random.default_rng(1)
    return np.stack([photo[::-1, :, random.permutation(3)] for photo in stand_in_photos(size, count)])


def convnet():
    x = layers.Conv2D(8, 3, activation="relu")(layers.Rescaling(1 / 255)(images := keras.Input((*SIZE, 3))))
    x = layers.ReLU()(layers.BatchNormalization(beta_initializer="random_normal")(layers.Conv2D(32, 3)(x)))
    x = x + layers.Conv2D(32, 3, padding="same")(layers.DepthwiseConv2D(3, padding="same")(x))
    return with_head(images, layers.Flatten()(layers.MaxPooling2D(4)(x)))


def transformer():
    x = layers.Conv2D(32, 4, strides=4)(layers.Rescaling(1 / 255)(images := keras.Input((*SIZE, 3))))
    x = layers.Reshape((16, 32))(x)
    outliers = keras.initializers.Constant([100.0] * 2 + [1.0] * 30)
    hidden = (first := layers.Dense(64, "gelu"))(layers.LayerNormalization(gamma_initializer=outliers)(x))
    first.kernel.assign(first.kernel / outliers((32,))[:, None])
    return with_head(images, layers.Flatten()(x + layers.Dense(32, use_bias=False)(hidden)))


def with_head(images, features):
    """Three classes, which are the clusters of `pictures`."""
    points = np.asarray(keras.Model(images, features)(pictures(60).astype("float32")))
    centres = KMeans(3, random_state=0).fit(points).cluster_centers_
    network = keras.Model(images, layers.Dense(3)(features))
    sharpness = 1 / points.var(axis=0).sum()
    network.layers[-1].set_weights([2 * sharpness * centres.T, -sharpness * np.square(centres).sum(axis=1)])
    return network


def write_photos(folder):
    """Files that are misread unless they are turned, put on white, or converted from their colours."""
    upright = Image.fromarray(pictures(5, (48, 72))[4])
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    for suffix in ("jpg", "png"):
        upright.transpose(Image.Transpose.ROTATE_90).save(folder / f"turned.{suffix}", exif=exif, subsampling=0)
    faded = upright.copy()
    faded.putalpha(Image.linear_gradient("L").resize(upright.size))
    faded.save(folder / "faded.png")
    faded.convert("LA").save(folder / "grey.png")
    upright.quantize(4).save(folder / "palette.gif", transparency=0)
    upright.save(folder / "profile.png", icc_profile=swapped_profile())
    return sorted(folder.iterdir())


def swapped_profile():
    """sRGB with its red and blue exchanged."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
