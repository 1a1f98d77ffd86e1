def greet(name):
    return 'Warm welcome, ' + name


def part(name):
    return 'Bye, ' + name
