project('tiny', 'c', 'cython')
python = import('python').find_installation(pure: false)
python.extension_module('tiny', 'tiny.pyx', install: true)
