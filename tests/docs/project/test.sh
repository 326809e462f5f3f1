#!/bin/sh
echo passed
