"""TensorFlow, from 2.9 on."""
